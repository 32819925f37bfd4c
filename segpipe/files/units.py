"""Units of length, by the names that files give them."""

from collections.abc import Sequence

# OME-Zarr spells its units out, and ImageJ takes whatever was typed.
_SYMBOLS = {
    "angstrom": "Å",
    "nanometer": "nm",
    "micrometer": "um",
    "micron": "um",
    "microns": "um",
    "\\u00B5m": "um",
    "\N{MICRO SIGN}m": "um",
    "\N{GREEK SMALL LETTER MU}m": "um",
    "millimeter": "mm",
    "centimeter": "cm",
    "meter": "m",
    "kilometer": "km",
    "inch": "in",
    "foot": "ft",
}
METRES = {
    "Å": 1e-10,
    "nm": 1e-9,
    "um": 1e-6,
    "mm": 1e-3,
    "cm": 1e-2,
    "m": 1.0,
    "km": 1e3,
    "in": 0.0254,
    "ft": 0.3048,
}


def symbol(unit: str | None) -> str | None:
    return _SYMBOLS.get(unit or "", unit)


def in_one_unit(
    sizes: Sequence[float], units: Sequence[str | None]
) -> tuple[tuple[float, ...], str | None]:
    """Each axis may have a unit of its own. All are converted to that of the last."""
    metres = [METRES.get(symbol(unit) or "") for unit in units]
    last = metres[-1]
    factors = (each / last if each and last else 1 for each in metres)
    spacing = tuple(abs(float(size)) * factor for size, factor in zip(sizes, factors, strict=True))
    return spacing, symbol(units[-1])
