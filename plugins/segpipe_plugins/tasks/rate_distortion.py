from collections import defaultdict
from pathlib import Path

import numpy as np

from segpipe import Job, Outcome, SegpipeError, Task
from segpipe.arrays import Array
from segpipe.coding.container import storable_pixels
from segpipe.contracts.task import Row
from segpipe.files.disk import as_csv, as_json
from segpipe.files.images import read_image
from segpipe.report.curves import Curve, bd_rate
from segpipe.report.pictures import as_rgb, thumbnail
from segpipe.runs.inputs import folder_names
from segpipe_plugins.tasks.compress import measure, series_names


class RateDistortion(Task):
    """Bits per pixel against PSNR for each codec, from real files, with BD-rates.

    Each image gets its own plot, and the run's plot is of their means.
    """

    name = "rate_distortion"
    needs = ("codecs",)

    anchor: str = "jpeg"
    """The series that BD-rates are measured against; if it is absent, the first one."""

    def run(self, job: Job) -> Outcome:
        from segpipe.report.figures import picture_grid, render

        picture, codecs = read_image(job.input), job.pipeline.codecs
        storable_pixels(picture)
        files, rows, notes, strips = {}, [], [], []
        for number, (codec, series) in enumerate(zip(codecs, series_names(codecs), strict=True)):
            settings = sorted(set(codec.settings()))
            strip: list[list[tuple[str, Array]]] = [[], []]
            try:
                for done, setting in enumerate(settings, 1):
                    row, data, decoded, labels = measure(
                        picture, codec, series, setting, job.pipeline
                    )
                    files[row["file"]] = data
                    rows.append(row)
                    if labels is not None:
                        title = f"J: {codec.setting} {setting:g}, "
                        title += "{bpp:.2f} bpp, {psnr:.1f} dB".format(**row)
                        strip[0].append((title, thumbnail(as_rgb(decoded.pixels))))
                        strip[1].append((f"L: {row['labels']} labels", thumbnail(labels)))
                    job.progress((number + done / len(settings)) / len(codecs))
            except SegpipeError as error:
                if codec.uses_energy:
                    raise
                notes.append(f"left out: {error}")  # Such as JPEG, given an image with alpha.
            strips += [strip] if strip[0] else []
        if not rows:
            raise SegpipeError("; ".join(notes))
        if strips:
            files["strip.png"] = render(
                picture_grid([*strips[0][0], *strips[0][1]], len(strips[0][0]))
            )
        files |= self._plot(job.input.name, rows).files
        return Outcome(files, rows, "; ".join([f"{len(rows)} files", *notes]))

    def summarise(self, rows: list[Row]) -> Outcome:
        inputs = {row["input"] for row in rows}
        outcomes = defaultdict(set)
        for row in rows:
            outcomes[row["series"], row["input"], Path(row["file"]).name].add(
                (row["bpp"], row["psnr"])
            )
        # A codec that the sweep leaves unchanged, such as JPEG, has one curve and not one a point.
        varied = {key[0] for key, seen in outcomes.items() if len(seen) > 1}
        rows = [
            row | {"series": f"{row['series']}, {row['point']}"} if row["series"] in varied else row
            for row in rows
        ]
        title = Path(rows[0]["input"]).name if len(inputs) == 1 else f"Mean of {len(inputs)} images"
        return self._plot(title, rows)

    def _plot(self, title: str, rows: list[Row]) -> Outcome:
        from segpipe.report.figures import rate_distortion, render

        curves = _curves(rows)
        if not curves:
            return Outcome(message="No codec took every image, so there is no mean curve.")
        named = (name for name in curves if name.partition(", ")[0] == self.anchor)
        anchor = next(named, next(iter(curves)))
        rates = {name: bd_rate(curves[name], curves[anchor]) for name in curves if name != anchor}
        notes = {
            name: "too little overlap for a BD-rate"
            if rate is None
            else f"BD-rate {rate:+.1%} against {anchor}"
            for name, rate in rates.items()
        }
        figure = rate_distortion(title, curves, notes)
        files = {f"rate_distortion.{kind}": render(figure, kind) for kind in ("png", "svg")}
        records = [
            {"name": name, "description": title, "results": {"bpp": c.bpp, "psnr-rgb": c.psnr}}
            for name, c in curves.items()
        ]
        # CompressAI's tools read one curve from a file: here the first, and all under curves/.
        files["rate_distortion.json"] = as_json(records[0])
        for stem, record in zip(folder_names(curves), records, strict=True):
            files[f"curves/{stem}.json"] = as_json(record)
        files["rate_distortion.csv"] = as_csv(
            {"series": name, "bpp": bpp, "psnr": psnr, "bd_rate": rates.get(name), "anchor": anchor}
            for name, curve in curves.items()
            for bpp, psnr in zip(curve.bpp, curve.psnr, strict=True)
        )
        return Outcome(files, message="\n".join(f"{name}: {note}" for name, note in notes.items()))


def _curves(rows: list[Row]) -> dict[str, Curve]:
    """Each series' mean over the images, setting by setting. It must have all of the images."""
    inputs = {row.get("input") for row in rows}
    points: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        points[row["series"]][Path(row["file"]).name].append(row)
    curves = {}
    for series, by_setting in points.items():
        if whole := [
            same for same in by_setting.values() if {row.get("input") for row in same} == inputs
        ]:
            columns = [key for key in ("bpp", "psnr", "description_bpp") if key in whole[0][0]]
            means = [[float(np.mean([r[key] for r in same])) for same in whole] for key in columns]
            curves[series] = Curve(*means)
    return curves
