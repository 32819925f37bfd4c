"""The controls, and the layers that follow them."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
from magicgui import widgets
from napari import Viewer
from napari.layers import Image, Labels, Shapes
from napari.qt import create_worker

from segpipe import Segmentation, SegpipeError
from segpipe_napari.session import GUIDED, Request, Session

PRESETS = "segment", GUIDED, "classes", "objects", "semantic"
OCTAVES = 3  # The slider runs from an eighth of the usual detail to eight times it.


class CancelledError(SegpipeError):
    """Raised within the solver, from its progress callback."""


class SegmentWidget(widgets.Container):  # type: ignore[misc]
    """One solver runs at a time. A change cancels it, and the latest state is solved next."""

    def __init__(self, napari_viewer: Viewer) -> None:
        self._viewer, self._session = napari_viewer, Session()
        self._cancelled, self._worker, self._stale = threading.Event(), None, False
        self._own: dict[str, Any] = {}  # The layers that it has added, by their first names.
        self.image = widgets.create_widget(annotation=Image, label="Image")
        self.preset = widgets.ComboBox(choices=PRESETS, label="Preset")
        self.detail = widgets.FloatSlider(min=-OCTAVES, max=OCTAVES, label="Detail (log2)")
        self.status = widgets.Label(value="Choose an image, and press Segment.")
        self.status.native.setWordWrap(True)
        self.status.native.setTextFormat(type(self.status.native.textFormat()).PlainText)
        actions = {
            "Segment": self.refresh,
            "Paint strokes": self.add_strokes,
            "Draw a box": self.add_box,
            "Cancel": self.cancel,
            "Save config...": self._ask_and_save,
        }
        self.buttons = {text: widgets.PushButton(text=text) for text in actions}
        super().__init__(
            widgets=[self.image, self.preset, self.detail, *self.buttons.values(), self.status]
        )
        for text, action in actions.items():
            self.buttons[text].clicked.connect(lambda _, action=action: action())
        self.image.changed.connect(self.cancel)  # It also changes when a layer is removed.
        for control in self.preset, self.detail:
            control.changed.connect(self._follow)

    @property
    def busy(self) -> bool:
        return self._worker is not None

    def refresh(self) -> None:
        if self.busy:
            self._cancelled.set()
            self._stale = True
        elif (layer := self.image.value) is not None:
            self._cancelled.clear()
            self._stale, self.status.value = False, "Working..."
            handlers = {
                "returned": lambda result: self._show(result, layer),
                "errored": self._complain,
                "finished": self._finish,
            }
            request = self._request(layer)
            self._worker = create_worker(
                self._session.solve, request, self._check, _connect=handlers
            )

    def cancel(self) -> None:
        self._stale = False
        self._cancelled.set()

    def add_strokes(self) -> None:
        if (image := self.image.value) is not None:
            shape = _shape(image)
            if (strokes := self._layer("strokes")) is None or strokes.data.shape != shape:
                strokes = self._add(Labels, np.zeros(shape, np.uint16), "strokes", image, opacity=1)
                strokes.events.paint.connect(self._guided)
                strokes.events.data.connect(self._guided)
                strokes.events.set_data.connect(self._redrawn)
            self._viewer.layers.selection.active, strokes.mode = strokes, "paint"
            self.preset.value = GUIDED

    def add_box(self) -> None:
        if (image := self.image.value) is not None:
            if (box := self._layer("box")) is None:
                style = {"face_color": "transparent", "edge_color": "yellow", "edge_width": 2}
                box = self._add(Shapes, None, "box", image, ndim=image.ndim, **style)
                box.events.data.connect(self._guided)
            self._viewer.layers.selection.active, box.mode = box, "add_rectangle"
            self.preset.value = GUIDED

    def save(self, path: Path) -> None:
        try:
            self._session.save(path)
            self.status.value = f"Saved. Next: segpipe run {path.name} FOLDER"
        except (SegpipeError, OSError) as error:
            self.status.value = str(error)

    def _request(self, layer: Image) -> Request:
        options: dict[str, Any] = {} if layer.rgb else {"channel_axis": None}
        if np.any(layer.scale != 1):
            options["spacing"] = abs(layer.scale).tolist()
        strokes, box = self._layer("strokes"), self._layer("box")
        fits = strokes is not None and strokes.data.shape == _shape(layer)
        corners: tuple[float, ...] = ()
        if box is not None and box.data:  # napari counts from the middle of the first pixel.
            places = box.data[-1][:, :-3:-1] + 0.5
            corners = *places.min(axis=0).tolist(), *places.max(axis=0).tolist()
        data = layer.data[0] if layer.multiscale else layer.data
        seeds = np.array(strokes.data) if fits else None
        return Request(data, self.preset.value, options, 2**self.detail.value, seeds, corners)

    def _follow(self) -> None:
        if self._session.request or self.busy:
            self.refresh()

    def _guided(self, event: Any) -> None:
        if not str(getattr(event, "action", "")).endswith("ing"):  # A shape also says "adding".
            self.refresh()

    def _redrawn(self, event: Any) -> None:
        """Undoing sends no event of its own, but redraws the layer."""
        if not self.busy and (last := self._session.request) and last.seeds is not None:
            is_painting = event.source._block_history  # The stroke's end has an event.
            if not is_painting and not np.array_equal(last.seeds, event.source.data):
                self.refresh()

    def _check(self, share: float) -> None:
        if self._cancelled.is_set():
            raise CancelledError("Cancelled.")

    def _show(self, result: Segmentation, image: Image) -> None:
        if self._cancelled.is_set():
            self.status.value = "Cancelled."
            return
        if (labels := self._layer("labels")) is None or labels.data.shape != result.labels.shape:
            active = self._viewer.layers.selection.active
            labels = self._add(Labels, result.labels, "labels", image, opacity=0.45)
            if image in self._viewer.layers:  # It goes under the strokes.
                self._viewer.layers.move(
                    len(self._viewer.layers) - 1, self._viewer.layers.index(image) + 1
                )
            self._viewer.layers.selection.active = active
        labels.data, labels.scale, labels.translate = result.labels, image.scale, image.translate
        self.status.value = f"{sum(model is not None for model in result.models)} labels"

    def _complain(self, error: Exception) -> None:
        self.status.value = str(error)
        if not isinstance(error, SegpipeError):
            raise error

    def _finish(self) -> None:
        self._worker = None
        if self._stale:
            self.refresh()

    def _layer(self, name: str) -> Any:
        layer = self._own.get(name)
        return layer if layer is not None and layer in self._viewer.layers else None

    def _add(self, kind: Any, data: Any, name: str, image: Image, **options: Any) -> Any:
        placed = {
            key: getattr(image, key)
            for key in ("scale", "translate", "rotate", "shear", "affine", "units")
        }
        self._own[name] = self._viewer.add_layer(kind(data, name=name, **placed, **options))
        return self._own[name]

    def _ask_and_save(self) -> None:
        if path := widgets.show_file_dialog("w", "Save the config", "segment.yaml", "*.yaml"):
            self.save(Path(path))


def _shape(image: Image) -> tuple[int, ...]:
    shape: tuple[int, ...] = (image.data[0] if image.multiscale else image.data).shape
    return shape[: image.ndim]
