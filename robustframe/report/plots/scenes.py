"""What a picture shows, as arrays: from a table that is audited here, or from one that already was."""

import dataclasses
import numbers
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from robustframe.columns.keys import Codes, Grouping
from robustframe.columns.source import Source
from robustframe.columns.terms import Terms, learn_terms
from robustframe.columns.values import python_values, take, to_floats
from robustframe.engine.auditing import Results
from robustframe.engine.models import Models, Noise
from robustframe.engine.status import Status
from robustframe.hosts.host import require_results
from robustframe.kernels.views import Floats, Ints
from robustframe.options import Options
from robustframe.pipeline import stages
from robustframe.report.plots import groups
from robustframe.report.plots.text import show

# The name of the row at a position in the table.
Namer = Callable[[int], str]

_EVIDENCE = ("fitted", "p_value", "outlier")


class Panel(NamedTuple):
    title: str
    rows: slice  # of the scene's


@dataclasses.dataclass(frozen=True)
class Scene:
    """The rows of the groups that are shown, one group after another."""

    source: Source
    terms: Terms
    options: Options
    positions: Ints  # in the table
    # Result columns by their names, with outlier as 1, 0 or NaN; and y, least_squares and envelope.
    columns: dict[str, Floats]
    panels: list[Panel]
    omitted: int  # the groups that were left out for being less bad
    name: Namer


def namer(source: Source, label: Hashable) -> Namer:
    column = source.column(label, "label")
    return lambda position: show(python_values(column.slice(position, 1))[0])


def index_namer(index: Any) -> Namer:
    def name(position: int) -> str:
        entry = index[position]
        if isinstance(entry, numbers.Integral):
            return f"row {entry}"
        return ", ".join(map(show, entry if isinstance(entry, tuple) else [entry]))

    return name


def fitted_scene(
    source: Source, options: Options, wanted: Sequence[str], name: Namer, group: Any, panels: int
) -> Scene:
    """The whole table is audited, since a group's flags depend on what is learned from the others."""
    options = dataclasses.replace(options, columns=(*_EVIDENCE, *wanted))
    table = stages.Prepared(source, options)
    chosen = None if group is None else groups.named(table.grouping, options.by, group)
    learned, results = stages.learn(table), Results(source.length, options.columns, options)
    models = Models.concatenate(stages.score(table, learned, results, lambda scored: scored.models))
    stages.flag(table, results)

    columns = results.columns | {"y": table.rows.y}
    columns["outlier"] = np.where(results.checked, columns["outlier"], np.nan)
    scene = _select(source, table.terms, options, table.grouping, columns, name, chosen, panels)
    shown = stages.Prepared(scene.source, options, table.terms)
    band = _band(
        shown, stages.KeyedModels(table.grouping.keys, models), learned, table.grouping.codes[scene.positions]
    )
    return dataclasses.replace(scene, columns=scene.columns | band | {"least_squares": _least_squares(shown)})


def audited_scene(source: Source, options: Options, label: Hashable | None, panels: int) -> Scene:
    require_results(source.names, options.prefix, _EVIDENCE)
    terms = learn_terms(source, options)
    columns = {
        name: to_floats(source.column(options.prefix + name, "prefix"))
        for name in (*_EVIDENCE, "lower", "upper")
        if options.prefix + name in source.names
    }
    y = columns["y"] = terms.response(source)
    name = (lambda position: show(float(y[position]))) if label is None else namer(source, label)
    return _select(source, terms, options, Grouping.of(source, options.by), columns, name, None, panels)


def _select(
    source: Source,
    terms: Terms,
    options: Options,
    grouping: Grouping,
    columns: dict[str, Floats],
    name: Namer,
    chosen: Ints | None,
    limit: int,
) -> Scene:
    omitted = max(grouping.count - limit, 0) if chosen is None else 0
    if chosen is None:
        chosen = groups.worst(grouping, columns["outlier"] == 1, columns["p_value"], limit)
    shown = grouping.groups.take(chosen)
    panels = [
        Panel(groups.title(grouping, options.by, group), slice(*shown.offsets[j : j + 2]))
        for j, group in enumerate(chosen)
    ]

    rows = Source(source.names, len(shown.order), lambda name: take(source.column(name, "x"), shown.order))
    columns = {key: values[shown.order] for key, values in columns.items()}
    return Scene(rows, terms, options, shown.order, columns, panels or [Panel("", slice(0))], omitted, name)


def _band(
    shown: stages.Prepared, fitted: stages.KeyedModels, learned: stages.Learned, codes: Codes
) -> dict[str, Floats]:
    """The range for a new row at each place. Fitted rows' own ranges vary with their weights."""
    options = shown.options
    results = Results(shown.source.length, ("lower", "upper", "relative_noise"), options)
    stages.score_against(shown, fitted, learned, results)
    relative = results.columns.pop("relative_noise")
    if options.method != "fuzzy":
        return results.columns
    envelope = fitted.models.envelope[codes] * (relative if options.refit else 1.0)
    return {"envelope": np.where(results.status == Status.OK, envelope, np.nan)}


def _least_squares(shown: stages.Prepared) -> Floats:
    options = dataclasses.replace(shown.options, method="ols", progress=False)
    results = Results(shown.source.length, ("fitted",), options)
    stages.score(stages.Prepared(shown.source, options, shown.terms), stages.Learned(Noise()), results)
    return results.columns["fitted"]
