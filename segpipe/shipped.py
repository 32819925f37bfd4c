"""The presets and sample images that come with segpipe."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds `configs` inside the package; a checkout, beside it.
_ROOT = _PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent


@cache
def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted((_ROOT / "configs").glob("*.yaml"))}
