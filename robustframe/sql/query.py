"""The queries behind the table functions.

Each runs the three stages inside DuckDB, which counts, groups and joins the rows and spills them to disk.
Whatever has to be decided is asked of the Python functions in `functions`. The steps of a query:

    input             the table, read once and numbered
    plain, model      the columns that the options name
    noise, fallback   the samples of the first stage
    learned           a token for what Python has learned from them
    grouped           a list of rows for each group
    scored            the provisional results of each row
    threshold         the largest p-value that scope="table" flags
"""

import dataclasses
import json
from collections.abc import Hashable, Sequence

from robustframe.columns.roles import named_columns
from robustframe.engine.design import SPARE_ROWS
from robustframe.engine.status import STATUS_NAMES
from robustframe.hosts import duckdb_sql as sql
from robustframe.hosts.duckdb_sql import ROW, own
from robustframe.options import Options
from robustframe.pipeline import pieces, summaries
from robustframe.pipeline.sampling import SHORTLIST, Draw, fallback_draw, noise_draw
from robustframe.quoting import identifier, literal

_INPUT = own("input")

# Results meet their rows by position: a join on the row number and a sort of the whole rows would spill them
# several times more. The numbers are still compared, since SQL does not promise the order of a stored table.
_OUT_OF_STEP = "robustframe: DuckDB returned the rows of the table in another order than it stored them."

# A status takes one byte in place of sixteen on its way through the sort.
_AS_CODE = f"::ENUM({', '.join(map(literal, STATUS_NAMES))})"


def value_columns(options: Options) -> list[Hashable]:
    """The columns that travel with each row. The keys of its group need not."""
    named = named_columns(options)
    return list(dict.fromkeys(name for role, names in named.items() if role != "by" for name in names))


class Query:
    """One call of a table function. `functions` begins the names of the Python functions."""

    def __init__(self, functions: str, source: str, options: Options) -> None:
        self.functions, self.options = functions, options
        self.source = f"query_table({literal(source)})"
        self.call = literal(json.dumps(dataclasses.asdict(options)))
        self.keys = list(dict.fromkeys(options.by + (options.fallback or ())))

    def audit(self) -> str:
        results = sql.final_columns(self.options, "(FROM threshold)")
        status = identifier(self.options.prefix + "status")
        as_text = f"REPLACE ({status}::VARCHAR AS {status})" if "status" in self.options.columns else ""
        return f"""{self._steps()}
            SELECT * {as_text} FROM (
                SELECT input.* EXCLUDE ({ROW}), results.* EXCLUDE ({ROW})
                FROM {_INPUT} AS input
                POSITIONAL JOIN (SELECT {ROW}, {results} FROM scored ORDER BY {ROW}) AS results
                WHERE CASE WHEN input.{ROW} = results.{ROW} THEN true
                    ELSE error({literal(_OUT_OF_STEP)}) END)"""

    def coefficients(self) -> str:
        found = f"{self.functions}coefficients(token, rows)"
        lines = "SELECT *, unnest(found) AS line, generate_subscripts(found, 1) AS place FROM summary"
        return self._summary(found, lines, summaries.COEFFICIENT_SCHEMA.names)

    def groups(self) -> str:
        threshold = "(FROM threshold)" if pieces.needs_threshold(self.options) else "NULL::DOUBLE"
        found = f"{self.functions}groups(token, rows, {threshold})"
        lines = "SELECT *, found AS line, 1 AS place FROM summary"
        return self._summary(found, lines, summaries.group_schema(self.options).names)

    def _summary(self, found: str, lines: str, names: Sequence[str]) -> str:
        by = self.options.by
        labels = summaries.key_labels(by)
        columns = [f"lines.key{j} AS {identifier(label)}" for j, label in enumerate(labels)]
        columns += [f"lines.line.{identifier(name)} AS {identifier(name)}" for name in names]
        order = [f"lines.{name} ASC NULLS LAST" for name in [*self._identity(by), "place"]]
        return f"""{self._steps()},
            summary AS MATERIALIZED (SELECT * EXCLUDE (rows), {found} AS found FROM grouped)
            SELECT {", ".join(columns)} FROM ({lines}) AS lines ORDER BY {", ".join(order)}"""

    def _steps(self) -> str:
        """DuckDB passes over the steps that the final SELECT does not read."""
        return "WITH " + ",\n".join([*self._learning(), *self._scoring()])

    def _learning(self) -> list[str]:
        draws = {"noise": noise_draw(self.options), "fallback": fallback_draw(self.options)}
        samples = ", ".join(f"(FROM {name})" if draw else "NULL" for name, draw in draws.items())
        return [
            f"{_INPUT} AS MATERIALIZED (SELECT row_number() OVER () AS {ROW}, * FROM {self.source})",
            f"{own('names')} AS (SELECT list(column_name) FROM (DESCRIBE FROM {self.source}))",
            f"plain AS NOT MATERIALIZED ({self._plain()})",
            f"model AS NOT MATERIALIZED ({self._spelt('plain')})",
            *(f"{name} AS ({self._sample(draw)})" for name, draw in draws.items() if draw),
            f"""learned AS MATERIALIZED (
                SELECT {self.functions}learn({self.call}, (FROM {own("names")}), {samples}) AS token)""",
        ]

    def _scoring(self) -> list[str]:
        options, by = self.options, ", ".join(self._identity(self.options.by))
        # Lists are built in half the time from rows that come group by group, the sort included.
        in_order = f"(FROM plain ORDER BY hash({', '.join(self._keys(options.by))}))"
        results = ", ".join(
            f"unnest(found.{name}){_AS_CODE if name == 'status' else ''} AS {own(name)}"
            for name in ("row", *pieces.provisional(options).columns)
        )
        steps = [
            f"""grouped AS NOT MATERIALIZED (
                SELECT {by}, list(cells) AS rows, (FROM learned) AS token
                FROM ({self._spelt(in_order)}) GROUP BY {by})""",
            f"""scored AS (
                SELECT {results} FROM (SELECT {self.functions}score(token, rows) AS found FROM grouped))""",
        ]
        if pieces.needs_threshold(options):
            p_value, alpha = own("p_value"), sql.double(options.alpha)
            candidates = f"list({p_value}) FILTER ({p_value} <= {alpha}), count({own('outlier')})"
            steps.append(
                f"threshold AS (SELECT {self.functions}threshold({candidates}, {alpha}) FROM scored)"
            )
        return steps

    def _plain(self) -> str:
        """The model's columns under plain names. One that is absent is null here, and `learn` names it."""
        values = value_columns(self.options)
        cells = ", ".join(f"cell{j}: {identifier(name)}" for j, name in enumerate(values))
        columns = ["true AS whole", f"{{'row': {ROW}, {cells}}} AS cells"]
        columns += [f"{sql.key(name)} AS key{j}" for j, name in enumerate(self.keys)]
        named = {str(name).lower(): name for name in [*values, *self.keys]}.values()
        absent = ", ".join(f"NULL AS {identifier(name)}" for name in named)
        return (
            f"SELECT {', '.join(columns)} FROM (FROM {_INPUT} UNION ALL BY NAME SELECT {absent} WHERE false)"
        )

    def _spelt(self, rows: str) -> str:
        spellings = (f"{sql.spelling(key)} AS {key}_spelling" for key in self._keys(self.keys))
        return f"SELECT *, {', '.join(spellings)} FROM {rows}"

    def _keys(self, names: Sequence[Hashable]) -> list[str]:
        return [f"key{self.keys.index(name)}" for name in names] or ["whole"]

    def _identity(self, names: Sequence[Hashable]) -> list[str]:
        """The columns of `model` that tell these keys' groups apart."""
        return [key + kind for key in self._keys(names) for kind in ("", "_spelling")] if names else ["whole"]

    def _digest(self, names: Sequence[Hashable]) -> str:
        return f"{self.functions}digest({', '.join(self._keys(names))})" if names else "0::UBIGINT"

    def _sample(self, draw: Draw) -> str:
        """One value: the list of the chosen groups, each with the rows that are kept of it."""
        identity = self._identity(draw.keys)
        keys = ", ".join(identity)
        same = " AND ".join(f"model.{name} IS NOT DISTINCT FROM chosen.{name}" for name in identity)
        shortlist = f"ORDER BY size <= {SPARE_ROWS}, digest LIMIT {SHORTLIST}" if draw.strata is None else ""
        counts = "list({handle: handle, digest: digest, stratum: stratum, size: size})"
        kept = f"list_select(rows, {self.functions}thin({self.call}, rows, cap))"
        return f"""WITH
            counts AS MATERIALIZED (
                SELECT *, row_number() OVER () AS handle,
                    {self._digest(draw.keys)} AS digest, {self._digest(draw.strata or ())} AS stratum
                FROM (SELECT {keys}, count(*) AS size FROM model GROUP BY {keys}) {shortlist}),
            choice AS (
                SELECT unnest({self.functions}choose({self.call}, {draw.strata is not None}, {counts}),
                    recursive := true) FROM counts),
            chosen AS (FROM counts JOIN choice USING (handle)),
            fetched AS (
                SELECT digest, cap, list(cells) AS rows
                FROM model JOIN chosen ON {same} GROUP BY handle, digest, cap)
            SELECT list({{digest: digest, cap: cap, rows: {kept}}}) FROM fetched"""
