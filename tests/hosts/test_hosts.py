"""The operations of a Table, and the pipeline on top of them, on every host."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import robustframe as rf
from robustframe.engine import sample
from robustframe.hosts import streamed
from robustframe.hosts.registry import table_of
from robustframe.hosts.table import ROW
from robustframe.options import Options
from robustframe.pipeline.audit import run
from robustframe.pipeline.plan import Judged
from robustframe.pipeline.sampling import SHORTLIST, Counts, Draw
from tests.engines import ENGINES
from tests.results import results
from tests.tables import first_rows, shuffled, sound, with_errors


@pytest.mark.on_spark
@pytest.mark.needs("frames")
@pytest.mark.parametrize("scope", ["group", "table"])
def test_every_host_learns_and_flags_alike(engine, scope):
    table = with_errors(sound(3_000, [3, 12, 40] * 1_000, noise="count"), 2, sigmas=5)
    table = shuffled(table.assign(region=table["group"] % 7, new=first_rows(table, 1), id=table.index))
    options = Options.parse("y", "x1", by="group", fallback="region", scope=scope, alpha=0.05)
    judged = Judged(["new"], lambda source: source.column("new").to_numpy(zero_copy_only=False))
    expected, found = (
        run(table_of(frame), options, judged=judged, keep=True) for frame in (table, engine.frame(table))
    )
    assert found.plan.learned.noise == expected.plan.learned.noise
    np.testing.assert_equal(by_key(found.plan.learned.fallback), by_key(expected.plan.learned.fallback))
    np.testing.assert_equal(found.groups.fits.models.arrays(), expected.groups.fits.models.arrays())
    assert found.groups.flagged.sum() == expected.table.frame["robust_outlier"].sum()
    flagged = expected.table.frame.query("new and robust_outlier")["id"]
    assert sorted(found.flagged.rows.arrow["id"].to_pylist()) == sorted(flagged) != []
    assert found.flagged.status_counts == {"ok": 2_000, "fallback": 1_000}


def by_key(fitted):
    return fitted.models.take(np.argsort(fitted.keys[0].to_numpy())).arrays()


@pytest.mark.on_spark
@pytest.mark.needs("frames")
def test_keys_are_counted_and_rows_are_numbered_and_chosen(engine):
    load = [2.5, None, np.nan, 0.0, -0.0, 0.1, 2.5, 2.5]
    table = table_of(engine.frame({"load": load, "id": range(8)}))
    for least, single in [(1, {0.1: 1}), (2, {})]:
        (keys,), counts, _ = table.count_by(["load"], "batch", least)
        assert dict(zip(keys.to_pylist(), counts, strict=True)) == {2.5: 3, None: 2, 0.0: 2, **single}
    assert all(table.fold(["id", ROW], lambda source: source.column("id").equals(source.column(ROW))))
    odd = table.where(["id"], lambda source: np.flatnonzero(source.column("id").to_numpy() % 2))
    assert sorted(odd.in_order(["id"]).read_all()["id"].to_pylist()) == [1, 3, 5, 7]


def test_a_relation_is_audited_and_fitted_piece_by_piece(monkeypatch):
    monkeypatch.setattr(streamed, "_PIECE_ROWS", 1_000)
    table = shuffled(sound(40, range(3_000, 3_040))).assign(kind=lambda t: np.where(t["x1"] > 9, "a", "b"))
    relation, call = ENGINES["relation"].frame(table), {"y": "y ~ center(x1) + kind", "by": "group"}
    assert len(table_of(relation).fold_groups(["y"], ["group"], lambda source: source.length)) > 1
    audited = ENGINES["relation"].to_pandas(rf.audit(relation, **call))
    expected = results(rf.audit(table, **call))
    pd.testing.assert_frame_equal(results(audited), expected, check_dtype=False, check_exact=True)
    assert rf.fit(relation, **call).coefficients.equals(rf.fit(pa.table(table), **call).coefficients)


@pytest.mark.parametrize("seed", range(5))
def test_pieces_hold_whole_buckets_however_batches_are_cut(monkeypatch, seed):
    monkeypatch.setattr(streamed, "_PIECE_ROWS", 20)
    rng = np.random.default_rng(seed)
    buckets = np.arange(60).repeat(rng.geometric(0.08, 60))
    cuts = np.sort(rng.integers(0, len(buckets), 80))
    batches = [pa.record_batch({streamed.BUCKET: part}) for part in np.split(buckets, cuts)]
    found = [piece[streamed.BUCKET].to_numpy() for piece in streamed.whole_groups(batches)]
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
    short = draw.shortlist(draw.shortlist([counts.take(part)]) for part in np.array_split(counts.buckets, 3))
    (chosen, cap), (expected, expected_cap) = draw.choose(short, 2), draw.choose(counts, 2)
    assert (sorted(short.buckets[chosen]), cap) == (sorted(expected), expected_cap)
    assert strata is not None or len(short.buckets) == SHORTLIST
