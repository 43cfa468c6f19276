"""What a picture shows, as arrays: from a table that is audited here, or from one that already was."""

import dataclasses
import numbers
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from robustframe.columns.keys import Grouping
from robustframe.columns.source import OWN, Source
from robustframe.columns.terms import Terms, learn_terms
from robustframe.columns.values import python_values, take, to_floats
from robustframe.engine.auditing import Results
from robustframe.engine.models import Noise
from robustframe.engine.status import Status
from robustframe.hosts.table import Table
from robustframe.kernels.views import Floats, Ints
from robustframe.options import Options
from robustframe.pipeline.audit import run
from robustframe.pipeline.findings import require_results
from robustframe.pipeline.plan import KeyedModels, Learned, Piece, Plan
from robustframe.pipeline.scoring import models_of, score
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
    table: Table, options: Options, wanted: Sequence[str], name: Namer, group: Any, panels: int
) -> Scene:
    """The whole table is audited, since a group's flags depend on what is learned from the others."""
    options = dataclasses.replace(options, columns=(*_EVIDENCE, *wanted), prefix=OWN + "plot ")
    grouping = table.layout.grouping(options.by)
    chosen = None if group is None else groups.named(grouping, options.by, group)
    audit = run(table, options, keep=True)
    source, plan = audit.table.layout, audit.plan
    columns = {name: to_floats(source.column(options.prefix + name)) for name in options.columns}
    columns["y"] = plan.terms.response(source)
    scene = _select(source, plan.terms, options, grouping, columns, name, chosen, panels)
    assert audit.groups is not None
    shown, fitted = plan.read(scene.source), KeyedModels(audit.groups.keys, audit.groups.fits.models)
    extras = _band(plan, fitted, shown) | {"least_squares": _least_squares(plan, shown)}
    return dataclasses.replace(scene, columns=scene.columns | extras)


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
    return _select(source, terms, options, source.grouping(options.by), columns, name, None, panels)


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


def _band(plan: Plan, fitted: KeyedModels, shown: Piece) -> dict[str, Floats]:
    """The range for a new row at each place. Fitted rows' own ranges vary with their weights."""
    options = plan.options
    results = Results(shown.source.length, ("lower", "upper", "relative_noise"), options)
    score(dataclasses.replace(plan, fitted=fitted), shown, results)
    relative = results.columns.pop("relative_noise")
    if options.method != "fuzzy":
        return results.columns
    envelope = fitted.models.envelope[models_of(fitted, shown.grouping, options.by)]
    return {
        "envelope": np.where(
            results.status == Status.OK, envelope * (relative if options.refit else 1.0), np.nan
        )
    }


def _least_squares(plan: Plan, shown: Piece) -> Floats:
    options = dataclasses.replace(plan.options, method="ols")
    results = Results(shown.source.length, ("fitted",), options)
    score(dataclasses.replace(plan, options=options, learned=Learned(Noise())), shown, results)
    return results.columns["fitted"]
