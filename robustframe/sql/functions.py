"""What each table function reads and returns. Each one hands its table to the Python that frames go to."""

import dataclasses
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from robustframe.arguments import column_names
from robustframe.checks import check
from robustframe.checks.rules import CheckKeywords, parse
from robustframe.columns.keys import sort_order
from robustframe.columns.roles import columns_read, named_columns
from robustframe.columns.source import Source
from robustframe.columns.terms import model_columns
from robustframe.errors import RobustFrameError
from robustframe.hosts.registry import table_of
from robustframe.hosts.table import ROW, Table, require_free
from robustframe.kernels.views import Ints
from robustframe.options import ALL_COLUMNS, DEFAULT_COLUMNS, Options
from robustframe.pipeline import summaries
from robustframe.pipeline.audit import fit_groups, run
from robustframe.pipeline.results import result_schema
from robustframe.scanning import scan
from robustframe.scanning.scanned import CELL_FIELDS, finding_column

Given: TypeAlias = Mapping[str, Any]

_ROW_FIELD = pa.field(ROW, pa.int64())


class Shape(NamedTuple):
    """The columns of one call."""

    reads: Sequence[Hashable] | None  # of the table, where it has them; None is all
    # Those of the table that each line shows, from its row ROW, and their labels. None is an audit's shape:
    # a line for each row, with all its columns.
    shown: Mapping[Hashable, str] | None
    fields: Mapping[str, str]  # the fields that follow those, and their labels; ROW comes first of all

    @property
    def labels(self) -> Mapping[str, str]:
        """The column of the lines that fills each field."""
        return {ROW: ROW, **self.fields} if self.shown else self.fields


class Function(NamedTuple):
    options: Sequence[str]
    # A function in SQL has one return type, and DuckDB pays for each of its fields. So a call takes the first
    # of these that holds its columns.
    forms: Sequence[pa.Schema]
    shape: Callable[[Given], Shape]  # It refuses wrong options.
    # The lines, from the columns that were read and the names of all. Their columns bear the labels.
    run: Callable[[Table, Sequence[str], Given], Table]

    def form_of(self, shape: Shape) -> int:
        return next(at for at, form in enumerate(self.forms) if shape.labels.keys() <= set(form.names))


def _options(given: Given) -> Options:
    return Options.parse(**{"y": None, **given})


def _reads(options: Options) -> list[Hashable]:
    """Until the table's names are known, y may be a column or a formula."""
    names = [name for names in named_columns(options).values() for name in names]
    with suppress(RobustFrameError):
        names += model_columns(options)
    return names


def _audit_shape(given: Given) -> Shape:
    options = _options(given)
    return Shape(_reads(options), None, {name: options.prefix + name for name in options.columns})


def _audit(table: Table, names: Sequence[str], given: Given) -> Table:
    options = _options(given)
    columns_read(options, names)
    require_free(names, [options.prefix + name for name in options.columns], ignores_case=True)
    return run(table, options).table


def _fit_shape(schema: Callable[[Options], pa.Schema], given: Given) -> Shape:
    options = _options(given)
    labels = dict(zip(options.by, summaries.key_labels(options.by), strict=True))
    return Shape(_reads(options), labels, {name: name for name in schema(options).names})


def _fit(lines: str, table: Table, names: Sequence[str], given: Given) -> Table:
    options = _options(given)
    columns_read(options, names)
    plan, groups = fit_groups(table, options)
    rows = _a_row_of_each_group(table, options.by)
    if lines == "groups":
        found = summaries.groups(groups, options)
    else:
        found, rows = summaries.coefficients(groups, options, plan.terms), rows.repeat(len(plan.terms.names))
    return table_of(found.append_column(_ROW_FIELD, pa.array(rows)))


def _a_row_of_each_group(table: Table, by: Sequence[Hashable]) -> Ints:
    """In the order of their keys. SQL takes the keys from these rows, and so keeps their types."""
    firsts = Source.concatenate(table.fold_groups([ROW], by, partial(_first_rows, by)))
    rows: Ints = firsts.column(ROW).to_numpy()
    return rows[sort_order(firsts.grouping(by).keys)] if by else rows


def _first_rows(by: Sequence[Hashable], source: Source) -> Source:
    return source.take(source.grouping(by).first_rows, [*by, ROW])


_REASONS = pa.schema({"failure": pa.string(), "reason": pa.string()})


def _check_shape(given: Given) -> Shape:
    parse(**{"y": None, **given})
    return Shape(None, {}, {name: name for name in _REASONS.names})


def _check(table: Table, names: Sequence[str], given: Given) -> Table:
    failed = [reason for reason in check(table, **given).verdict.reasons if reason.failure]
    return table_of(pa.table([[r.failure for r in failed], [r.text for r in failed]], schema=_REASONS))


_CELLS = pa.schema([_ROW_FIELD, *CELL_FIELDS, pa.field("finding", pa.int64())])


def _scan_shape(given: Given) -> Shape:
    key = column_names("key", given.get("key", []))
    fields = {name: name for name in _CELLS.names} | {ROW: "row", "finding": finding_column(key)}
    return Shape(None, {name: str(name) for name in key}, fields)


def _scan(table: Table, names: Sequence[str], given: Given) -> Table:
    """A result without rows means a clean table, so a scan that judged nothing is an error."""
    scanned = scan(table, **given).scanned
    if not scanned.judged:
        raise RobustFrameError(" ".join([scanned.headline, *scanned.caveats]))
    return table_of(scanned.cells)


_AUDIT_OPTIONS = [field.name for field in dataclasses.fields(Options)]
_FUZZY = Options("", method="fuzzy")

FUNCTIONS = {
    "audit": Function(
        _AUDIT_OPTIONS,
        [result_schema("", names) for names in (DEFAULT_COLUMNS, ALL_COLUMNS)],
        _audit_shape,
        _audit,
    ),
    "coefficients": Function(
        _AUDIT_OPTIONS,
        [summaries.COEFFICIENT_SCHEMA.append(_ROW_FIELD)],
        partial(_fit_shape, lambda _: summaries.COEFFICIENT_SCHEMA),
        partial(_fit, "coefficients"),
    ),
    "groups": Function(
        _AUDIT_OPTIONS,
        [summaries.group_schema(_FUZZY).append(_ROW_FIELD)],
        partial(_fit_shape, summaries.group_schema),
        partial(_fit, "groups"),
    ),
    "check": Function(["y", "x", *CheckKeywords.__annotations__], [_REASONS], _check_shape, _check),
    "scan": Function(["y", "by", "key", "exclude"], [_CELLS], _scan_shape, _scan),
}
