"""The tables of a fit: its coefficients, its groups, and the unusual ones among them."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import special

from robustframe.columns.keys import sort_order
from robustframe.columns.terms import Terms
from robustframe.columns.values import concatenate, to_arrow
from robustframe.engine import inference, unusual
from robustframe.engine.auditing import Results
from robustframe.engine.inference import GroupFits
from robustframe.engine.status import STATUS_NAMES, Status
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.options import Options
from robustframe.pipeline.flags import Thresholds
from robustframe.pipeline.plan import Piece

CONFIDENCE = 0.95

_TEXT, _FLOAT = pa.large_string(), pa.float64()
_ESTIMATES = dict.fromkeys(("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"), _FLOAT)
_GROUPS = {
    "rows": pa.int64(),
    "scale": _FLOAT,
    "r_squared": _FLOAT,
    "flagged": pa.int64(),
    "status": _TEXT,
    "converged": pa.bool_(),
}
_FUZZY = dict.fromkeys(("upper_envelope", "lower_envelope", "credibility"), _FLOAT)
_DEPARTURES = dict.fromkeys(("estimate", "typical", "statistic", "p_value"), _FLOAT)

# The columns that follow the keys.
COEFFICIENT_SCHEMA = pa.schema({"term": _TEXT, **_ESTIMATES})
UNUSUAL_SCHEMA = pa.schema({"rows": pa.int64(), "aspect": _TEXT, **_DEPARTURES})

_TAKEN = frozenset([*COEFFICIENT_SCHEMA.names, *UNUSUAL_SCHEMA.names, *_GROUPS, *_FUZZY])


def group_schema(options: Options) -> pa.Schema:
    return pa.schema(_GROUPS | _FUZZY if options.method == "fuzzy" else _GROUPS)


class PieceGroups(NamedTuple):
    """The fitted groups of one piece, with its flags as they stand before any threshold over the table."""

    keys: list[pa.Array]
    fits: GroupFits
    fell_back: Bools
    flag_groups: NDArray[np.int32]
    flag_p_values: Floats | None
    flag_judged: Bools | None

    @classmethod
    def of(cls, piece: Piece, results: Results, fits: GroupFits) -> "PieceGroups":
        codes, p_values = piece.grouping.codes, results.columns.get("p_value")
        fell_back = (
            np.bincount(codes[results.status == Status.FALLBACK.value], minlength=len(fits.models)) > 0
        )
        rows = np.flatnonzero(results.columns["outlier"])
        evidence = (None if column is None else column[rows] for column in (p_values, piece.judged))
        return cls(piece.grouping.keys, fits, fell_back, codes[rows], *evidence)  # type: ignore[arg-type]

    def flagged(self, thresholds: Thresholds | None) -> Ints:
        groups = self.flag_groups
        if thresholds is not None and self.flag_p_values is not None:
            groups = groups[thresholds.admit(self.flag_p_values, self.flag_judged)]
        return np.bincount(groups, minlength=len(self.fell_back))


class Summaries(NamedTuple):
    """Fitted groups in the order of their keys, null last."""

    keys: list[pa.Array]
    fits: GroupFits
    flagged: Ints
    fell_back: Bools  # whether a fallback model checked any of the group's rows

    @classmethod
    def join(cls, pieces: Sequence[PieceGroups], thresholds: Thresholds | None) -> "Summaries":
        keys = [concatenate(parts) for parts in zip(*(piece.keys for piece in pieces), strict=True)]
        fits = pieces[0].fits if len(pieces) == 1 else GroupFits.concatenate([piece.fits for piece in pieces])
        flagged = np.concatenate([piece.flagged(thresholds) for piece in pieces])
        fell_back = np.concatenate([piece.fell_back for piece in pieces])
        order = sort_order(keys) if keys else np.arange(len(flagged))
        return cls([key.take(order) for key in keys], fits.take(order), flagged[order], fell_back[order])


def coefficients(summaries: Summaries, options: Options, terms: Terms) -> pa.Table:
    """A row for each group and term. Tests and intervals use t with n − p degrees of freedom."""
    models = summaries.fits.models
    estimate = inference.coefficients(models, terms.intercept)
    error = np.where(np.isnan(estimate), np.nan, summaries.fits.statistics.std_errors)
    dof = (models.rows - models.ranks)[:, None]
    distinct, index = np.unique(dof, return_inverse=True)
    with np.errstate(all="ignore"):
        statistic = np.where(error > 0.0, estimate / error, np.nan)
        reach = error * special.stdtrit(distinct, 0.5 + 0.5 * CONFIDENCE)[index]
        p_value = 2.0 * special.stdtr(dof, -np.abs(statistic))
        numbers = (estimate, error, statistic, p_value, estimate - reach, estimate + reach)

    group, term = np.indices(estimate.shape).reshape(2, -1)
    columns = [pa.array(terms.names, _TEXT).take(term), *(array.ravel() for array in numbers)]
    return _keyed([key.take(group) for key in summaries.keys], options, COEFFICIENT_SCHEMA, columns)


def groups(summaries: Summaries, options: Options) -> pa.Table:
    """A row for each group."""
    models = summaries.fits.models
    unfitted = models.status != Status.OK.value
    status = np.where(summaries.fell_back, Status.FALLBACK.value, models.status)
    columns = [
        models.rows,
        pa.array(models.scale, mask=unfitted),
        np.where(unfitted, np.nan, summaries.fits.statistics.r_squared),
        summaries.flagged,
        pa.array(STATUS_NAMES, _TEXT).take(status),
        pa.array(models.converged, mask=unfitted),
    ]
    if options.method == "fuzzy":
        # The least membership: that of a row on an envelope, unless the envelopes lie on the line.
        credibility = np.where(models.envelope > 0.0, 0.5, 1.0)
        fuzzy = (models.envelope, 0.0 - models.envelope, credibility)
        columns += [pa.array(array, mask=unfitted) for array in fuzzy]
    return _keyed(summaries.keys, options, group_schema(options), columns)


def unusual_groups(summaries: Summaries, options: Options, terms: Terms) -> pa.Table:
    """The groups that depart from the others, at the false-discovery rate alpha. It needs all groups."""
    found = unusual.find(summaries.fits, terms.intercept, options.alpha)
    aspects = [f"slope of {name}" for name in terms.names] + ["scale"]
    if terms.intercept:
        aspects[0] = "level"
    rows, aspect = summaries.fits.models.rows[found.group], pa.array(aspects, _TEXT).take(found.aspect)
    columns = (rows, aspect, found.estimate, found.typical, found.statistic, found.p_value)
    return _keyed([key.take(found.group) for key in summaries.keys], options, UNUSUAL_SCHEMA, columns)


def _keyed(keys: Sequence[pa.Array], options: Options, schema: pa.Schema, columns: Iterable[Any]) -> pa.Table:
    """A table of the keys and then these columns, with null for NaN."""
    return pa.table([*keys, *map(to_arrow, columns)], [*key_labels(options.by), *schema.names])


def key_labels(names: Sequence[Hashable]) -> list[str]:
    """The keys' names in all of these tables. One that a column of any of them has gets "_key" added."""
    labels: list[str] = []
    for name in names:
        label = str(name)
        while label in _TAKEN or label in labels or (label != name and label in names):
            label += "_key"
        labels.append(label)
    return labels
