"""The plugin that gives dbt-duckdb the table functions. `python -m robustframe.dbt` prints a generic test."""

from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from robustframe.errors import require
from robustframe.sql import register

if TYPE_CHECKING:
    BasePlugin = object  # The type checker cannot share an environment with dbt.
else:
    BasePlugin = require("dbt.adapters.duckdb.plugins", "dbt").BasePlugin


class Plugin(BasePlugin):
    """dbt-duckdb finds this class by its name, in the module that a profile lists under `plugins`."""

    def configure_cursor(self, cursor: DuckDBPyConnection) -> None:
        """dbt runs each model and test on a cursor, which does not see the functions of its connection."""
        register(cursor)
