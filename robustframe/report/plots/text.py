"""Users' text in a picture: on one line, never read as mathematics, and in a font that has its letters."""

import functools
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.ft2font import FT2Font

# matplotlib's own font of placeholders, which has every character and shows none.
_PLACEHOLDERS = "Last Resort"


def plain(text: str, width: int) -> dict[str, Any]:
    """The properties of a matplotlib Text that shows this as it is, cut to `width` characters."""
    line = "".join(letter if letter.isprintable() else " " for letter in " ".join(text.split()))
    if len(line) > width:  # Ids tend to differ at their end.
        line = f"{line[: width // 2]}…{line[-((width - 1) // 2) :]}"
    return {"text": line, "parse_math": False, "usetex": False, "fontfamily": _families(line)}


def _families(text: str) -> list[str]:
    """The user's font, and after it whichever installed ones supply the letters that it lacks."""
    families = list(rcParams["font.family"])
    missing = set(map(ord, text)) - _letters(font_manager.findfont(font_manager.FontProperties()))
    fonts = font_manager.fontManager.ttflist if missing else []
    for font in sorted(fonts, key=lambda font: ("Sans" not in font.name, len(font.name), font.name)):
        regular = font.style == "normal" and font.weight == 400 and _PLACEHOLDERS not in font.name
        if missing and regular and missing & _letters(font.fname):
            families.append(font.name)
            missing -= _letters(font.fname)
    return families


@functools.cache
def _letters(path: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(path).get_charmap())
    except (OSError, RuntimeError):  # matplotlib's list of fonts outlives fonts that were removed.
        return frozenset()
