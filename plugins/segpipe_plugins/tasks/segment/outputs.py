"""The files, the row and the message of one segmented image."""

from collections.abc import Sequence

import numpy as np

from segpipe import Outcome, Picture, Row, Segmentation, report
from segpipe.files import as_csv, as_json, encode_image, encode_labels, encode_outlines
from segpipe.imaging import thumbnail


def outcome(result: Segmentation, measures: Sequence[str] | None, outlines: bool) -> Outcome:
    table, means, like = result.region_table(measures), result.mean_colours(), result.scene.picture
    row: Row = {"labels": len(result.models), "regions": len(table)}
    row |= result.energy.columns() | result.facts
    message = f"{report.counted(len(result.models), 'label')} in "
    message += f"{report.counted(len(table), 'region')}; {result.energy}"
    if result.scores:
        row |= result.scores._asdict()
        message += f"; {result.scores}"
    files = {
        "overlay.png": encode_image(Picture(result.overlay())),
        "mean_colour.png": encode_image(Picture(means)),
        "models.json": as_json(result.described_models()),
        "regions.csv": as_csv(table),
    }
    files |= report.energy_files(result.history)
    files |= encode_labels("labels", result.labels, like)
    files |= encode_labels("regions", result.regions, like)
    if result.confidence is not None:
        files |= encode_labels("confidence", np.rint(result.confidence * 65535), like)
    if outlines:
        files["regions.geojson"] = encode_outlines(result.regions, table, like)
    pictures = thumbnail(result.picture()), thumbnail(means)
    return Outcome(files, [row], message, pictures, result.energies())
