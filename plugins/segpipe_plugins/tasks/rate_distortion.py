import hashlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from segpipe import Codec, Job, Outcome, Picture, Row, SegpipeError, Task, folder_names, report
from segpipe.arrays import Array
from segpipe.coding import Quality, ssim, storable_pixels
from segpipe.files import as_csv, as_json, decode_image, encode_image, read_image
from segpipe.imaging import thumbnail
from segpipe.report import CURVES, USUAL_ANCHOR, Comparison, Curve, shown
from segpipe_plugins.tasks.compress import Measured, measure, series_names


class RateDistortion(Task):
    """Bits per pixel against PSNR for each codec, from real files, with BD-rates.

    Each image gets its own plot, and the run's plot is of their means.
    """

    name = "rate_distortion"
    needs = ("codecs",)

    anchor: str = USUAL_ANCHOR
    """The name of the codec that BD-rates are relative to. If the run lacks it, the first is."""
    ssim: bool = False
    """Also measure and plot SSIM, which is 1 for an exact image. This takes more time."""

    def run(self, job: Job) -> Outcome:

        picture, codecs = read_image(job.input), job.pipeline.codecs
        digest = hashlib.sha256(storable_pixels(picture).tobytes()).hexdigest()[:16]
        files, rows, notes, strips = {}, [], [], []
        for number, (codec, series) in enumerate(zip(codecs, series_names(codecs), strict=True)):
            settings, strip = sorted(set(codec.settings())), []
            try:
                for done, setting in enumerate(settings, 1):
                    result = measure(picture, codec, series, Quality(setting=setting), job.pipeline)
                    files[result.row["file"]] = result.data
                    small = thumbnail(shown(result.decoded, picture))
                    name = f"decoded/{result.row['file']}.png"
                    files[name] = encode_image(Picture(small))
                    rows.append(result.row | {"picture": name, "image": digest})
                    if self.ssim:
                        rows[-1]["ssim"] = ssim(*codec.comparable(picture, result.decoded))
                    if result.label_picture is not None:
                        strip.append(_panels(result, small, codec))
                    job.progress((number + done / len(settings)) / len(codecs))
            except SegpipeError as error:
                if codec.uses_energy:
                    raise
                notes.append(f"left out: {error}")  # Such as JPEG, given an image with alpha.
            strips += list(zip(*strip, strict=True))
        if not rows:
            raise SegpipeError("; ".join(notes))
        if strips:
            columns = max(map(len, strips))
            gap = [("", None)] * columns
            panels = [panel for strip in strips for panel in [*strip, *gap][:columns]]
            files["strip.png"] = report.render(report.picture_grid(panels, columns))
        files |= self._plot(job.input.name, rows).files
        pictures = shown(picture), decode_image(files["rate_distortion.png"]).pixels[..., :3]
        return Outcome(files, rows, "; ".join([f"{len(rows)} points", *notes]), pictures)

    def summarise(self, rows: list[Row]) -> Outcome:
        outcomes = defaultdict(set)
        for row in rows:
            key = row["series"], row["input"], Path(row["file"]).name
            outcomes[key].add((row["bpp"], row["psnr"]))
        # A codec that the sweep leaves unchanged, such as JPEG, has one curve and not one a point.
        varied = {key[0] for key, seen in outcomes.items() if len(seen) > 1}
        rows = [
            row | {"series": f"{row['series']}, {row['point']}"} if row["series"] in varied else row
            for row in rows
        ]
        inputs, exact = _inputs(rows), _mostly_exact(rows)
        if exact == inputs:
            exact = set()
        rows, count = [row for row in rows if row["input"] not in exact], len(inputs - exact)
        title = Path(rows[0]["input"]).name if count == 1 else f"Mean of {count} images"
        plot = self._plot(title, rows)
        notes = [f"The mean leaves out {name}, whose PSNR is infinite." for name in sorted(exact)]
        return replace(plot, message="\n".join([*notes, plot.message]))

    def _plot(self, title: str, rows: list[Row]) -> Outcome:

        curves = _curves(rows)
        if not curves:
            return Outcome(message="No codec took every image, so there is no mean curve.")
        if (peaks := sorted({row.get("peak", 255) for row in rows})) != [255]:
            title += f" (PSNR at peak {', '.join(map(str, peaks))})"
        comparison = Comparison(title, curves, self.anchor)
        figure, records = comparison.figure(), comparison.records()
        files = {f"rate_distortion.{kind}": report.render(figure, kind) for kind in ("png", "svg")}
        if self.ssim:
            files["rate_distortion_ssim.png"] = report.render(comparison.figure("ssim"))
        # CompressAI's tools read one curve from a file: here the first, and all under curves/.
        files["rate_distortion.json"] = as_json(records[0])
        for stem, record in zip(folder_names(curves), records, strict=True):
            files[f"{CURVES}/{stem}.json"] = as_json(record)
        files["rate_distortion.csv"] = as_csv(
            {
                "series": name,
                "bpp": bpp,
                "psnr": psnr,
                "bd_rate": comparison.rates.get(name),
                "anchor": comparison.anchor,
            }
            for name, curve in curves.items()
            for bpp, psnr in zip(curve.bpp, curve.psnr, strict=True)
        )
        return Outcome(files, message=str(comparison))


def _panels(result: Measured, decoded: Array, codec: Codec) -> tuple[tuple[str, Array], ...]:
    """The decoded picture, and its label map."""
    assert result.label_picture is not None
    row = result.row
    title = f"{row['series']} at {row[codec.setting]:g}: {row['bpp']:.2f} bpp, {row['psnr']:.1f} dB"
    caption = f"{row['method'] or row['codec']}: {row['labels']} labels"
    return (title, decoded), (caption, thumbnail(result.label_picture))


def _inputs(rows: list[Row]) -> set[str]:
    return {row.get("input", "") for row in rows}


def _mostly_exact(rows: list[Row]) -> set[str]:
    """The inputs that a codec keeps exactly at most of its settings, as it may a flat image."""
    exact = defaultdict(list)
    for row in rows:
        exact[row["input"], row["series"]].append(row["psnr"] == np.inf)
    return {name for (name, _), flags in exact.items() if np.mean(flags) > 0.5}


def _means(points: list[list[Row]], key: str) -> list[float]:
    return [float(np.mean([row[key] for row in same])) for same in points if key in same[0]]


def _curves(rows: list[Row]) -> dict[str, Curve]:
    """Each series' mean over the images, setting by setting. It must have all of the images."""
    inputs = _inputs(rows)
    points: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        points[row["series"]][Path(row["file"]).name].append(row)
    curves = {}
    for series, by_setting in points.items():
        whole = [same for same in by_setting.values() if _inputs(same) == inputs]
        if whole:
            bpp, psnr, counted, ssims = (
                _means(whole, key) for key in ("bpp", "psnr", "description_bpp", "ssim")
            )
            images = tuple(sorted({row["image"] for row in whole[0]}))
            curves[series] = Curve(bpp, psnr, counted, ssims, images)
    return curves
