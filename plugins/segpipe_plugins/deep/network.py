"""A vision transformer from the Hugging Face hub or a folder, which describes patches."""

import inspect
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub as hub
import numpy as np
import torch
import transformers
from huggingface_hub import errors
from safetensors import SafetensorError

from segpipe import SegpipeError
from segpipe.arrays import Floats

PREPROCESSOR = "preprocessor_config.json"
# Nothing that can hold code is downloaded: neither a module nor a pickle.
FILES = ["config.json", PREPROCESSOR, "model*.safetensors", "model.safetensors.index.json"]
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


@dataclass(frozen=True)
class Network:
    model: Any
    mean: Floats  # Of each channel of the images that it was trained on, from 0 to 255;
    deviation: Floats  # and their standard deviation.

    @property
    def patch(self) -> int:
        """The side of a patch, in pixels."""
        return int(self.model.config.patch_size)

    def describe(self, image: Floats) -> Floats:
        """The last layer's (rows, columns, channels), for an RGB or grey image of whole patches."""
        rows, columns = (side // self.patch for side in image.shape[:2])
        pixels = torch.from_numpy((image - self.mean) / self.deviation).permute(2, 0, 1)[None]
        # DINOv2 takes any size as it is. The original ViT must be asked to.
        asked = {"interpolate_pos_encoding"} & {*inspect.signature(self.model.forward).parameters}
        with torch.inference_mode():
            output = self.model(pixels.to(self.model.device), **dict.fromkeys(asked, True))
        tokens = output.last_hidden_state[0, -rows * columns :]  # After the class and registers.
        return np.asarray(tokens.cpu().numpy().reshape(rows, columns, -1))


@cache
def load(name: str, device: str | None) -> Network:
    """The model of this hub name or folder, by default on the GPU if there is one."""
    folder = Path(name).expanduser()
    folder = folder if folder.is_dir() else _from_hub(name)
    if not _has_model(folder):
        raise SegpipeError(f"the model '{name}' lacks config.json or model.safetensors")
    try:
        with _quietly():
            model = _transformer(name, folder)
        stated = folder / PREPROCESSOR
        levels = IMAGENET | (json.loads(stated.read_bytes()) if stated.exists() else {})
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise SegpipeError(f"the model '{name}' cannot be loaded: {_first_line(error)}") from error
    try:
        model.to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SegpipeError(
            f"torch cannot use '{device or 'the GPU'}': {_first_line(error)}"
        ) from error
    return Network(model, *(255 * np.array(levels[key], np.float32) for key in IMAGENET))


def _transformer(name: str, folder: Path) -> Any:
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    # A transformer with stages, such as Swin, has fewer tokens at its end than patches.
    if not isinstance(getattr(config, "patch_size", None), int) or hasattr(config, "depths"):
        raise SegpipeError(
            f"'{name}' is a {config.model_type} model, and not a vision transformer like DINOv2"
        )
    model, report = transformers.AutoModel.from_pretrained(
        folder,
        use_safetensors=True,
        trust_remote_code=False,
        dtype=torch.float32,
        output_loading_info=True,
    )
    # transformers fills in missing weights at random. The pooler plays no part here.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise SegpipeError(f"the model '{name}' lacks weights, such as {missing[0]}")
    return model


def _from_hub(name: str) -> Path:
    """The model's folder in the hub's cache. Once it is there, the network is not used."""
    try:
        cached = hub.try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and _has_model(Path(cached).parent):
            return Path(cached).parent
        hub.model_info(name, timeout=hub.constants.DEFAULT_REQUEST_TIMEOUT)
        logging.getLogger("segpipe").warning(
            "downloading the model '%s' to %s; this happens once", name, hub.constants.HF_HUB_CACHE
        )
        # One worker reuses the connection. A new one overflows under a huge HF_HUB_ETAG_TIMEOUT.
        return Path(hub.snapshot_download(name, allow_patterns=FILES, max_workers=1))
    except errors.GatedRepoError as error:
        raise SegpipeError(
            f"the model '{name}' is gated; accept its terms on the hub, and run `hf auth login`"
        ) from error
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise SegpipeError(f"'{name}' is neither a folder nor a model on the hub") from error
    except (OSError, httpx2.HTTPError) as error:
        reason = "HF_HUB_OFFLINE is set" if hub.is_offline_mode() else _first_line(error)
        raise SegpipeError(
            f"the model '{name}' cannot be downloaded ({reason}); go online once, or set "
            "features.dinov2.model to a folder that holds it"
        ) from error


def _has_model(folder: Path) -> bool:
    return (folder / "config.json").exists() and any(folder.glob("model*.safetensors"))


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


@contextmanager
def _quietly() -> Iterator[None]:
    """Without transformers' progress bar, and its table of the weights that are not used."""
    log = transformers.logging
    verbosity = log.get_verbosity()
    hook = log.set_tqdm_hook(lambda bar, given, options: bar(*given, **options | {"disable": True}))
    log.set_verbosity_error()
    try:
        yield
    finally:
        log.set_verbosity(verbosity)
        log.set_tqdm_hook(hook)
