"""The files, the row and the message of one segmented image."""

from collections.abc import Mapping, Sequence

import numpy as np

from segpipe import Outcome, Picture, Row, Segmentation, report
from segpipe.arrays import Ints
from segpipe.files import as_csv, as_json, encode_image, encode_labels, encode_outlines
from segpipe.imaging import thumbnail
from segpipe_plugins.data_terms.shading.classes import Classes


def outcome(
    result: Segmentation, measures: Sequence[str] | None, outlines: bool, cutout: bool
) -> Outcome:
    table, like = result.region_table(measures), result.scene.picture
    files = {"regions.csv": as_csv(table)}
    files |= encode_labels("labels", result.labels, like)
    files |= encode_labels("regions", result.regions, like)
    if result.confidence is not None:
        files |= encode_labels("confidence", np.rint(result.confidence * 65535), like)
    if outlines:
        files["regions.geojson"] = encode_outlines(result.regions, table, like)
    if cutout and result.labels.ndim == 2:
        files["cutout.png"] = encode_image(Picture(result.cutout(), last_channel="alpha"))
    return summary(result, result.areas(), files, len(table))


def summary(
    result: Segmentation, areas: Ints, files: Mapping[str, bytes] = {}, regions: int | None = None
) -> Outcome:
    """What every image gets beside these files. The result may hold only the plane to show."""
    row: Row = {"labels": len(result.models)}
    message = report.counted(len(result.models), "label")
    if regions is not None:
        row["regions"] = regions
        message += f" in {report.counted(regions, 'region')}"
    row |= result.energy.columns() | result.facts
    message += f"; {result.energy}"
    described, means = result.described_models(areas), result.mean_colours()
    if Classes(result.term):  # Only then does a label mean the same in every row.
        row |= {f"fraction_{each['label']}": each["fraction"] for each in described}
    if result.scores:
        row |= result.scores._asdict()
        message += f"; {result.scores}"
    shared = {
        "overlay.png": encode_image(Picture(result.overlay())),
        "mean_colour.png": encode_image(Picture(means)),
        "models.json": as_json(described),
    }
    shared |= report.energy_files(result.history)
    pictures = thumbnail(result.picture()), thumbnail(means)
    return Outcome({**shared, **files}, [row], message, pictures, result.energies())
