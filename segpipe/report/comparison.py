"""Rate-distortion curves side by side: their BD-rates, their figure, and their JSON files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import AliasChoices, BaseModel, Field, PositiveFloat, ValidationError

from segpipe.errors import SegpipeError, suggest
from segpipe.files import disk
from segpipe.report.curves import Curve, bd_rate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CURVES = "curves"  # The folder of a run that has a JSON file for each curve.
USUAL_ANCHOR = "jpeg"  # The codec that BD-rates are relative to by default.


@dataclass(frozen=True)
class Comparison:
    """Several codecs' curves on the same images, with their BD-rates and their plot."""

    title: str
    curves: Mapping[str, Curve]
    wanted_anchor: str = USUAL_ANCHOR  # If no curve has this name, the first is the anchor.

    @cached_property
    def anchor(self) -> str:
        named = (n for n in self.curves if self.wanted_anchor in (n, n.partition(", ")[0]))
        return next(named, next(iter(self.curves)))

    @cached_property
    def rates(self) -> dict[str, float | None]:
        """Each other curve's BD-rate against the anchor, where there is one."""
        anchor = self.curves[self.anchor]
        return {
            name: None if _differ(curve, anchor) else bd_rate(curve, anchor)
            for name, curve in self.curves.items()
            if name != self.anchor
        }

    def notes(self) -> dict[str, str]:
        anchor, notes = self.curves[self.anchor], {}
        for name, rate in self.rates.items():
            if _differ(self.curves[name], anchor):
                notes[name] = f"made from different images than {self.anchor}, so no BD-rate"
            elif rate is None:
                notes[name] = f"too little overlap with {self.anchor} for a BD-rate"
            else:
                unknown = not (anchor.images and self.curves[name].images)
                notes[name] = f"BD-rate {rate:+.1%} against {self.anchor}"
                notes[name] += ", if the images are the same" * unknown
        return notes

    def __str__(self) -> str:
        return "\n".join(f"{name}: {note}" for name, note in self.notes().items())

    def figure(self, measure: str = "psnr") -> Figure:
        from segpipe.report.figures import rate_distortion

        rates = self.rates if measure == "psnr" else {}
        notes = {name: f"BD-rate {rate:+.1%}" for name, rate in rates.items() if rate is not None}
        notes |= {self.anchor: "anchor"} if notes else {}
        anchor = self.curves[self.anchor]
        notes |= {name: "other images" for name in rates if _differ(self.curves[name], anchor)}
        return rate_distortion(self.title, self.curves, notes, measure)

    def records(self) -> list[dict[str, Any]]:
        """A JSON object for each curve, as CompressAI's tools read it."""
        return [
            {
                "name": name,
                "description": self.title,
                "images": curve.images,
                "results": {"bpp": curve.bpp, "psnr-rgb": curve.psnr}
                | ({"ssim": curve.ssim} if curve.ssim else {}),
            }
            for name, curve in self.curves.items()
        ]

    @classmethod
    def read(cls, sources: Sequence[Path], anchor: str | None = None) -> Comparison:
        """From run folders and JSON files. Curves of one name get their source's after it."""
        found: list[tuple[str, Path, Curve]] = []
        for source in sources:
            paths = sorted((source / CURVES).glob("*.json")) if source.is_dir() else [source]
            if not paths:
                raise SegpipeError(
                    f"{source} has no curves; name a rate_distortion run or a JSON file"
                )
            for name, curve in map(_read_curve, paths):
                if not any((name, curve) == (known[0], known[2]) for known in found):
                    found.append((name, source, curve))
        names = [name for name, _, _ in found]
        short = len({source.name for source in sources}) == len(set(sources))
        curves = {
            name if names.count(name) == 1 else f"{name}, {source.name if short else source}": curve
            for name, source, curve in found
        }
        if anchor and anchor not in {*names, *curves}:
            raise SegpipeError(f"no curve is named '{anchor}'; {suggest(anchor, curves)}")
        return cls("", curves, anchor or USUAL_ANCHOR)


class _Results(BaseModel):
    bpp: list[PositiveFloat] = Field(min_length=1)
    psnr: list[float | None] = Field(validation_alias=AliasChoices("psnr-rgb", "psnr"))


class _Record(BaseModel):
    name: str = ""
    images: tuple[str, ...] = ()
    results: _Results


def _read_curve(path: Path) -> tuple[str, Curve]:
    try:
        record = _Record.model_validate(json.loads(disk.read(path)))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        raise SegpipeError(f"{path} is no curve: {place}: {first['msg'].lower()}") from error
    except (ValueError, RecursionError) as error:
        raise SegpipeError(f"{path} is not JSON: {error}") from error
    bpp, psnr = record.results.bpp, record.results.psnr
    if len(bpp) != len(psnr):
        raise SegpipeError(f"{path} has {len(bpp)} rates for {len(psnr)} PSNRs")
    exact = [float("inf") if each is None else each for each in psnr]
    return record.name or path.stem, Curve(bpp, exact, images=record.images)


def _differ(curve: Curve, other: Curve) -> bool:
    return bool(curve.images and other.images and set(curve.images) != set(other.images))
