"""Users' text inside SQL, quoted so that it stays a name or a value."""

from collections.abc import Hashable


def identifier(name: Hashable) -> str:
    return '"' + str(name).replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
