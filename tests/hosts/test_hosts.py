"""What checks ask of a host, on frames in memory and on those that are scanned."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from robustframe.columns.source import Source
from robustframe.engine import sample
from robustframe.hosts.registry import host_of
from robustframe.options import Options
from robustframe.pipeline import pieces, stages
from robustframe.pipeline.sampling import SHORTLIST, Counts, Draw
from tests.engines import ENGINES
from tests.results import results
from tests.tables import first_rows, shuffled, sound, with_errors


@pytest.mark.on_spark
@pytest.mark.parametrize("scope", ["group", "table"])
def test_every_host_learns_and_flags_as_the_stages_do(engine, scope):
    table = with_errors(sound(3_000, [3, 12, 40] * 1_000, noise="count"), 2, sigmas=5)
    table = shuffled(table.assign(region=table["group"] % 7, new=first_rows(table, 1), id=table.index))
    options = Options.parse("y", "x1", by="group", fallback="region", scope=scope, alpha=0.05)
    expected = stages.examine(Source.of(pa.table(table)), options, apart="new")

    frame = engine.frame(table)
    with host_of(frame).examine(frame, options, apart="new") as examined:
        findings = host_of(examined.audited).findings(examined.audited, "robust_", only="new")
    assert examined.learned.noise == expected.learned.noise
    assert examined.learned.noise.prior is not None
    for ours, theirs in zip(
        by_key(examined.learned.fallback), by_key(expected.learned.fallback), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)
    flagged = table["new"] & expected.audited["robust_outlier"].fill_null(False).to_numpy(False)
    assert sorted(findings.flagged["id"].to_pylist()) == sorted(table["id"][flagged]) != []
    assert findings.status_counts == {"ok": 2_000, "fallback": 1_000}


def by_key(fitted):
    return fitted.models.take(np.argsort(fitted.keys[0].to_numpy())).arrays().values()


@pytest.mark.on_spark
def test_keys_are_counted_and_a_batch_is_split_off(engine):
    load = [2.5, None, np.nan, 0.0, -0.0, 0.1, 2.5, 2.5]
    frame = engine.frame({"load": load, "id": range(8), "train": [True, True, None, False] * 2})
    host = host_of(frame)
    for repeated, single in [(False, {0.1: 1}), (True, {})]:
        (keys,), counts = host.count_by(frame, ["load"], "batch", repeated)
        assert dict(zip(keys.to_pylist(), counts, strict=True)) == {2.5: 3, None: 2, 0.0: 2, **single}
    for value, newest, earlier in [([2.5], [0, 6, 7], [1, 4, 5]), ([], [], [0, 1, 4, 5])]:
        marked = engine.to_pandas(host.split(frame, "load", pa.array(value, "f8"), "new", "old", "train"))
        assert [sorted(marked["id"][marked[name]]) for name in ("new", "old")] == [newest, earlier]
    assert sum(host.map(frame, ["id"], lambda source: source.length)) == 8


def test_a_relation_is_summarised_piece_by_piece(monkeypatch):
    monkeypatch.setattr(pieces, "_PIECE_ROWS", 1_000)
    table = shuffled(sound(40, range(3_000, 3_040))).assign(
        kind=lambda rows: np.where(rows["x1"] > 9, "a", "b")
    )
    relation, options = ENGINES["relation"].frame(table), Options.parse("y ~ center(x1) + kind", by="group")
    with host_of(relation).examine(relation, options, lambda scored: scored.rows().y) as examined:
        audited = ENGINES["relation"].to_pandas(examined.audited)
    expected = results(host_of(table).audit(table, options))
    pd.testing.assert_frame_equal(results(audited), expected, check_dtype=False, check_exact=True)
    assert len(examined.summaries) > 1
    assert sorted(key for part in examined.summaries for key in part.keys[0].to_pylist()) == list(range(40))
    assert sum(len(rows) for part in examined.summaries for rows in part.summaries) == len(table)


@pytest.mark.parametrize("seed", range(5))
def test_pieces_hold_whole_buckets_however_batches_are_cut(monkeypatch, seed):
    monkeypatch.setattr(pieces, "_PIECE_ROWS", 20)
    rng = np.random.default_rng(seed)
    buckets = np.arange(60).repeat(rng.geometric(0.08, 60))
    cuts = np.sort(rng.integers(0, len(buckets), 80))
    batches = [pa.record_batch({pieces.BUCKET: part}) for part in np.split(buckets, cuts)]
    found = [piece[pieces.BUCKET].to_numpy() for piece in pieces.whole_groups(batches)]
    assert np.concatenate(found).tolist() == buckets.tolist()
    assert len(found) > 5
    assert sum(len(set(piece)) for piece in found) == 60


@pytest.mark.parametrize("strata", [None, 1, 90])
@pytest.mark.parametrize("largest", [4, 900])
def test_merged_shortlists_lead_to_the_choice_that_all_groups_do(strata, largest):
    rng, groups = np.random.default_rng(0), 3 * sample.MOST_GROUPS
    digests = rng.integers(0, 2**64, groups, np.uint64)
    counts = Counts(np.arange(groups), digests, digests % (strata or 1), rng.integers(1, largest, groups))
    draw = Draw(("key",), None if strata is None else ("key",))
    short = draw.shortlist(draw.shortlist([counts.take(part)]) for part in np.array_split(counts.handles, 3))
    (chosen, cap), (expected, expected_cap) = draw.choose(short, 2), draw.choose(counts, 2)
    assert (sorted(short.handles[chosen]), cap) == (sorted(expected), expected_cap)
    assert strata is not None or len(short.handles) == SHORTLIST
