"""${NAME} in a config, which reads the environment."""

import os
import re
from functools import partial
from typing import Any
from urllib.parse import quote

from robustframe.errors import RobustFrameError
from robustframe.quoting import outline
from robustframe.redaction import remember, remember_secrets

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")
_SQL_KEYS = ("sql", "where")
# What comes before and after the user and password of a URI, and before the value of one of its parameters.
_AUTHORITY, _BEFORE_HOST = re.compile(r"://[^\s/@]*$"), re.compile(r"[^\s/@]*@")
_PARAMETER = re.compile(r"://\S*[?&][\w.-]+=[^\s&]*$")


def expand(key: str, value: Any) -> Any:
    """A config's value with its variables filled in. No error will show what they hold, or any secret."""
    if isinstance(value, list):
        return [expand(key, item) for item in value]
    if isinstance(value, str):
        value = _VARIABLE.sub(partial(_value, key), value)
    remember_secrets(str(value))
    return value


def _value(key: str, found: re.Match[str]) -> str:
    """Escaped for the place where it stands, so that a password may hold any mark."""
    is_escaped, name = found.groups()
    if is_escaped:
        return found[0][1:]
    if name not in os.environ:
        raise RobustFrameError(f"{key} reads ${{{name}}}, but the environment has no variable {name}.")
    value, before, after = os.environ[name], found.string[: found.start()], found.string[found.end() :]
    remember_secrets(value)
    remember(value, found[0])
    if (_AUTHORITY.search(before) and _BEFORE_HOST.match(after)) or _PARAMETER.search(before):
        return quote(value, safe=":")
    is_in_sql_text = key in _SQL_KEYS and "'" in outline(before)
    return value.replace("'", "''") if is_in_sql_text else value
