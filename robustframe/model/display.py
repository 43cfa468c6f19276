"""A fit's summary, as text and as HTML."""

import html
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from robustframe.columns.values import is_text
from robustframe.engine import inference
from robustframe.engine.status import Status
from robustframe.kernels.views import Floats
from robustframe.options import SPREADS, Options
from robustframe.pipeline import summaries
from robustframe.pipeline.fit_state import State
from robustframe.text import printable, rounded

_METHODS = {
    "mm": "MM regression",
    "s": "S regression",
    "ols": "Least-squares regression",
    "fuzzy": "Uniformly fuzzy regression",
}
_SPREAD_NAMES = {power: name for name, power in SPREADS.items()}
_QUANTILES = {"min": 0.0, "25%": 0.25, "median": 0.5, "75%": 0.75, "max": 1.0}

# Up to this many coefficients are listed. More are summarised across the groups.
_MOST_LISTED = 20
_MOST_GROUPS = 10


class Description(NamedTuple):
    title: str
    facts: list[str]
    tables: dict[str, pa.Table]  # by caption


def describe(state: State) -> Description:
    options, found = state.options, state.summaries
    count, groups = len(found.flagged), summaries.groups(found, options)
    if count <= 1 or count * len(state.terms.names) <= _MOST_LISTED:
        listed = summaries.coefficients(found, options, state.terms)
        if options.method == "fuzzy":
            listed = listed.select(range(listed.column_names.index("estimate") + 1))
        tables = {"Coefficients": listed}
    else:
        tables = {"Across the fitted groups": _across_groups(state)}
    if count > _MOST_GROUPS:
        worst = np.argsort(-found.flagged, kind="stable")[:_MOST_GROUPS]
        tables[f"The {_MOST_GROUPS} of {count:,} groups with the most flags"] = groups.take(worst)
    else:
        tables["Groups" if options.by else "Fit"] = groups
    return Description(_title(options), list(_facts(state)), tables)


def _title(options: Options) -> str:
    title = f"{_METHODS[options.method]} of {options.y}"
    for word, names in (("on", options.x), ("by", options.by)):
        title += f" {word} {', '.join(map(str, names))}" if names else ""
    return title


def _facts(state: State) -> Iterator[str]:
    options, noise, models = state.options, state.learned.noise, state.summaries.fits.models
    fitted = models.status == Status.OK.value
    groups = f" in {fitted.sum():,} of {len(models):,} groups" if options.by else ""
    yield f"Rows fitted: {models.rows[fitted].sum():,}{groups}"
    rule = (
        f"alpha {options.alpha:g} per {options.scope}"
        if options.cutoff is None
        else f"cutoff {options.cutoff:g}"
    )
    yield f"Rows flagged: {state.summaries.flagged.sum():,} ({rule})"
    spread = f"spread {_SPREAD_NAMES.get(noise.spread, noise.spread)}"
    if options.weights is not None:
        spread = f"weights {options.weights}"
    pooling = "not pooled" if noise.prior is None else f"pooled with {noise.prior.dof:.0f} degrees of freedom"
    yield f"Noise: {spread}, skew {state.skew}, {pooling}"
    if noise.zeros is not None:
        yield "Zeros: usual, so the lines are those of the other rows"
    if (low := noise.tails.low) and (high := noise.tails.high):
        yield f"Tails: t with {low.dof:g} degrees of freedom below, and {high.dof:g} above"
    if options.method == "mm":
        yield f"Efficiency: {options.efficiency:.0%}"
    if unsettled := np.count_nonzero(fitted & ~models.converged):
        yield f"Groups that did not converge: {unsettled:,}"


def _across_groups(state: State) -> pa.Table:
    fits = state.summaries.fits
    estimates = inference.coefficients(fits.models, state.terms.intercept).T
    fitted = fits.models.status == Status.OK.value
    columns = [*estimates, fits.models.scale[fitted], fits.statistics.r_squared[fitted]]
    quantiles = np.array([_quantiles(column) for column in columns]).T
    return pa.table([[*state.terms.names, "(scale)", "(r_squared)"], *quantiles], ["term", *_QUANTILES])


def _quantiles(values: Floats) -> Floats:
    known = values[np.isfinite(values)]
    return np.quantile(known, list(_QUANTILES.values())) if len(known) else np.full(len(_QUANTILES), np.nan)


def as_text(description: Description) -> str:
    lines = [printable(line) for line in (description.title, *description.facts)]
    for caption, table in description.tables.items():
        lines += ["", caption, *_aligned(_cells(table), list(map(is_text, table.schema.types)))]
    return "\n".join(lines)


def _aligned(rows: Sequence[Sequence[str]], left: Sequence[bool]) -> Iterator[str]:
    from rich.cells import cell_len  # A Japanese letter takes two places. rich is slow to import.

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        pads = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        cells = (cell + pad if text else pad + cell for cell, pad, text in zip(row, pads, left, strict=True))
        yield "  ".join(cells).rstrip()


def as_html(description: Description) -> str:
    facts = "<br>".join(map(_escaped, description.facts))
    parts = [f"<p><strong>{_escaped(description.title)}</strong><br>{facts}</p>"]
    for caption, table in description.tables.items():
        header, *rows = _cells(table)
        head, body = _html_row("th", header), "".join(_html_row("td", row) for row in rows)
        parts.append(f"<table><caption>{caption}</caption><thead>{head}</thead><tbody>{body}</tbody></table>")
    # Notebooks would otherwise typeset a key between dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{_escaped(cell)}</{tag}>" for cell in cells) + "</tr>"


def _escaped(text: str) -> str:
    return html.escape(printable(text))


def _cells(table: pa.Table) -> list[list[str]]:
    """The header, then the rows."""
    rows = [table.column_names, *zip(*(column.to_pylist() for column in table.columns), strict=True)]
    return [[_cell(value) for value in row] for row in rows]


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "-" if np.isnan(value) else rounded(value)
    return "-" if value is None else printable(str(value))
