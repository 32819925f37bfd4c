"""Uses the widget as a person would, and leaves a screenshot in the folder that it is given.

It is a program of its own, since Qt wants a screen and a main thread.
"""

import os
import sys
import threading
import time
from pathlib import Path

folder = Path(sys.argv[1])
os.environ |= {"XDG_CONFIG_HOME": str(folder), "XDG_CACHE_HOME": str(folder / "cache")}

import napari  # noqa: E402
import numpy as np  # noqa: E402
from PIL import Image  # noqa: E402
from scenes import photograph  # noqa: E402

import segpipe  # noqa: E402
from segpipe_napari.session import Session  # noqa: E402

image = photograph()
viewer = napari.Viewer()
viewer.window.resize(1280, 720)
viewer.add_image(image, name="coffee")
_, widget = viewer.window.add_plugin_dock_widget("segpipe", "Segment")


def settled():
    while True:
        napari.qt.get_qapp().processEvents()
        if not widget.busy:
            return viewer.layers["labels"].data.copy()
        time.sleep(0.005)


widget.buttons["Segment"].native.click()
assert np.array_equal(settled(), segpipe.segment(image).labels)
for octaves in 0.5, 1.5, 2:  # As a drag does, before any of them is solved.
    widget.detail.value = octaves
assert np.array_equal(finer := settled(), segpipe.segment(image, detail=4).labels)

solve, release = Session.solve, threading.Event()
Session.solve = lambda *arguments: release.wait() and solve(*arguments)
widget.detail.value = 0  # This would never return if the work were on the main thread.
widget.buttons["Cancel"].native.click()
release.set()
assert np.array_equal(settled(), finer) and widget.status.value == "Cancelled."

widget.buttons["Draw a box"].native.click()
settled()
assert "needs `seeds`" in widget.status.value
viewer.layers["box"].add_rectangles([[9.5, 69.5], [394.5, 489.5]])
assert np.array_equal(settled(), segpipe.segment(image, "guided", box=(70, 10, 490, 395)).labels)
viewer.layers.remove("box")

widget.buttons["Paint strokes"].native.click()
strokes = viewer.layers["strokes"]
strokes.brush_size = 5
lines = [(1, (20, 60), (380, 30)), (1, (20, 520), (380, 540)), (2, (40, 290), (225, 300))]
for label, start, end in [*lines, (3, (200, 110), (350, 230)), (3, (360, 310), (240, 450))]:
    before = settled()
    with strokes.block_history():
        for place in np.linspace(start, end, 80):
            strokes.paint(place, label)
assert np.array_equal(settled(), segpipe.segment(image, "guided", seeds=strokes.data).labels)
strokes.undo()
assert np.array_equal(settled(), before)
strokes.redo()
labels = settled()
assert labels.max() == 3
viewer.reset_view()
viewer.screenshot(folder / "napari.png", canvas_only=False, flash=False)

widget.save(folder / "batch.yaml")
Image.fromarray(image).save(folder / "a.png")
segpipe.run(folder / "batch.yaml", folder / "a.png", folder / "out")
assert np.mean(np.asarray(Image.open(folder / "out/a/labels.png")) == labels) > 0.7

volume = np.zeros((12, 40, 40), np.uint8)
volume[3:9, 10:30, 10:30] = 200
widget.image.value = viewer.add_image(volume, scale=(2, 0.5, 0.5))
widget.preset.value = "classes"
settled()
assert np.array_equal(viewer.layers["labels [1]"].data, 1 + (volume > 0))
assert list(viewer.layers["labels [1]"].scale) == [2, 0.5, 0.5]
viewer.close()
