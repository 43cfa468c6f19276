"""Column names that Python cannot spell, disguised as identifiers while a formula is parsed."""

import keyword
import re

_WORDS = re.compile(r"""("[^"]*"|'[^']*')|`([^`]+)`|(?<![\w.])([^\W\d]\w*)(?![\w.])""")
_DISGUISED = re.compile(r"_quoted_([0-9a-f]+)_")
# The keywords that mean something in a formula. The others, such as yield and class, name columns.
_MEANINGFUL = frozenset({"True", "False", "None", "in", "and", "or", "not"})


def disguise(formula: str) -> str:
    """Replace backticked names, keywords, and words outside ASCII, which Python would normalise."""

    def replace(found: re.Match[str]) -> str:
        text, quoted, bare = found.groups()
        if text or bare in _MEANINGFUL:
            return found[0]
        name: str = quoted or bare
        plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        return name if plain else f"_quoted_{name.encode().hex()}_"

    return _WORDS.sub(replace, formula)


def reveal(code: str) -> str:
    """Disguised code as a user would write it."""
    return _DISGUISED.sub(lambda found: spelt(column_name(found[0])), code)


def column_name(identifier: str) -> str:
    return _DISGUISED.sub(lambda found: bytes.fromhex(found[1]).decode(), identifier)


def spelt(name: object) -> str:
    """A column's name as a formula takes it."""
    text = str(name)
    return text if text.isidentifier() and text not in _MEANINGFUL else f"`{text}`"
