"""Users' text inside SQL, quoted so that it stays a name or a value."""

import re
from collections.abc import Hashable

_COMMENT_OR_QUOTED = re.compile(r"""--[^\n]*|/\*.*?\*/|(?P<quoted>'[^']*'|"[^"]*")""", re.DOTALL)


def identifier(name: Hashable) -> str:
    return '"' + str(name).replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def outline(sql: str) -> str:
    """The SQL at the same length, with comments blanked and whatever is quoted filled with underscores.

    >>> outline("SELECT 'a;b'; -- don't").rstrip()
    'SELECT _____;'
    """
    return _COMMENT_OR_QUOTED.sub(lambda found: ("_" if found["quoted"] else " ") * len(found[0]), sql)


def quoted_in(sql: str) -> list[str]:
    """The texts and names that stand in quotes."""
    return [quoted[1:-1] for quoted in _COMMENT_OR_QUOTED.findall(sql) if quoted]
