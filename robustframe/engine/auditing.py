"""The second stage: fit and score whole groups, in batches on threads, with the noise held fixed."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from robustframe.engine import flags
from robustframe.engine.batch import Batch, gather_rows
from robustframe.engine.batching import map_batches
from robustframe.engine.fitting import fit_batch
from robustframe.engine.influence import FittedScores, ScoredBatch
from robustframe.engine.line_scores import PLAIN_COLUMNS, LineScores
from robustframe.engine.models import Models
from robustframe.engine.noise.model import Noise
from robustframe.engine.noise.scores import Scores
from robustframe.engine.rows import Groups, Rows
from robustframe.engine.status import LAST_CHECKED, Status
from robustframe.engine.threads import Progress, own_threads, run_tasks
from robustframe.kernels.views import Floats, Ints
from robustframe.options import Options

Summary = TypeVar("Summary")

_CHUNK_ROWS = 81_920  # Rows scored at a time: a batch of small groups in one piece.
_HUGE_BATCH = 2**20  # From these many rows, a batch's scratch memory is freed before scoring.

# The columns that are 0 for nearly every row, with their types.
_MARKS = {"outlier": np.bool_, "slip": np.int8}


class Results:
    """The result columns of a table, as they are filled in. Unchecked rows hold NaN, or no mark."""

    def __init__(self, count: int, names: Iterable[str], options: Options) -> None:
        needed = set(names)
        if "outlier" in needed and options.cutoff is None:
            needed.add("p_value")
        self.options, self.needs_scores = options, not needed <= PLAIN_COLUMNS
        self.status = np.zeros(count, np.int8)
        self.columns: dict[str, NDArray[Any]] = {
            name: np.zeros(count, _MARKS[name]) if name in _MARKS else np.empty(count)
            for name in sorted(needed - {"status"})
        }
        # The few rows that may count as discoveries in their groups, each with its `group_p_value`.
        self._suspects: list[tuple[Ints, Floats]] = []

    @property
    def checked(self) -> NDArray[np.bool_]:
        return self.status <= LAST_CHECKED.value

    @property
    def _awaits_threshold(self) -> bool:
        return "outlier" in self.columns and self.options.cutoff is None

    def record(self, scores: Scores, status: Status = Status.OK) -> None:
        positions = scores.positions
        unchecked = np.flatnonzero(scores.status)
        lineless = np.flatnonzero(scores.without_line) if len(unchecked) else unchecked
        for name, column in self.columns.items():
            values = getattr(scores, name)
            if name in _MARKS:
                marked = _checked_among(scores, values)
                column[positions[marked]] = values[marked]
            else:
                column[positions] = values
                column[positions[lineless if name in PLAIN_COLUMNS else unchecked]] = np.nan
        if self._awaits_threshold:
            suspects = _checked_among(scores, scores.group_p_value <= self.options.alpha)
            self._suspects.append((positions[suspects], scores.group_p_value[suspects]))
        if status != Status.OK:
            self.status[positions] = status
        self.status[positions[unchecked]] = scores.status[unchecked]

    def record_unchecked(self, positions: Ints, status: Status) -> None:
        self.status[positions] = status
        for name, column in self.columns.items():
            column[positions] = 0 if name in _MARKS else np.nan

    def keep_discoveries(self, codes: NDArray[np.int32]) -> None:
        """Keep the flags that hold the false-discovery rate among the rows of each code."""
        if not self._awaits_threshold or not self._suspects:
            return
        suspects, p_values = map(np.concatenate, zip(*self._suspects, strict=True))
        families = codes[suspects].astype(np.int64)
        checked = np.bincount(codes[self.checked] if self.status.any() else codes)
        found = np.zeros(len(suspects), np.bool_)
        found[flags.discoveries(p_values, families, checked, self.options.alpha)] = True
        self.columns["outlier"][suspects[~found]] = False


def _checked_among(scores: Scores, marks: NDArray[Any]) -> Ints:
    rows = np.flatnonzero(marks)
    return np.asarray(rows[scores.status[rows] == Status.OK.value])


def score_groups(
    rows: Rows,
    groups: Groups,
    noise: Noise,
    results: Results,
    summarise: Callable[[ScoredBatch], Summary] | None = None,
    progress: Progress | None = None,
    fits: Sequence[FittedScores] = (),
) -> list[Summary]:
    """Fit each group and record its rows' scores. Returns the summary of each batch, in the groups' order.

    `fits` are the batches, if learning has fitted and scored them already.
    """
    options = results.options
    # Only its score tells whether the line says anything of a row that was left out of the fit.
    leaves_rows_out = rows.train is not None or noise.zeros is not None
    for_scores = results.needs_scores or summarise is not None or leaves_rows_out

    def fit_and_score(batch: Batch) -> Summary | None:
        scored, count = ScoredBatch(fit_batch(batch, options, noise), for_scores), len(batch.groups)
        if count > _HUGE_BATCH or (count > _CHUNK_ROWS and own_threads() > 1):
            scored.finish_kernels(results.columns)  # Threads must not share their scratch space.
        _in_chunks(lambda part: results.record(scored.rows(part)), count, own_threads())
        return None if summarise is None else summarise(scored)

    def record(scores: FittedScores) -> Summary | None:
        results.record(scores)
        return None if summarise is None else summarise(scores.scored)

    if fits:
        summaries = run_tasks(record, fits, [float(len(part.y)) for part in fits], options.threads, progress)
    else:
        summaries = map_batches(fit_and_score, rows, groups, options, progress)
    return [summary for summary in summaries if summary is not None]


def fit_models(rows: Rows, groups: Groups, noise: Noise, options: Options) -> Models:
    """Models alone, for rows that will be scored as new."""

    def fit(batch: Batch) -> Models:
        return fit_batch(batch, options, noise).models()

    return Models.concatenate(map_batches(fit, rows, groups, options))


def score_new(
    rows: Rows,
    positions: Ints,
    groups: Ints,
    models: Models,
    noise: Noise,
    results: Results,
    status: Status = Status.OK,
) -> None:
    """Record the scores of rows that were not fitted: that at positions[i] against model groups[i]."""
    shifted = models.origins.any()

    def work(part: slice) -> None:
        values = gather_rows(rows, positions[part])
        if shifted or values.remainders:
            values.move_origins(models.origins, groups[part])
        whole = slice(0, len(values.positions))
        results.record(LineScores(values, whole, groups[part], models, noise, results.options), status)

    rows.prepare()
    _in_chunks(work, len(positions), results.options.threads)


def _in_chunks(work: Callable[[slice], None], count: int, threads: int | None) -> None:
    pieces = -(-count // _CHUNK_ROWS)
    parts = [slice(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]
    run_tasks(work, parts, [float(part.stop - part.start) for part in parts], threads)
