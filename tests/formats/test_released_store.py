"""A store that a release wrote keeps its effect, and the same runs are still stored in the same way."""

import io
import json
import os
import shutil
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyarrow import fs

import robustframe as rf
from robustframe.checks.acceptance import accept_stored
from robustframe.formats.audit_file import read_audit_file
from robustframe.formats.store import run_path
from tests.checks.orders import flagged_ids
from tests.formats import stores
from tests.formats.stores import ACCEPTED_ROW, BY_KEY, CHECKS, OLD_ROW, ORDERS, PER_DAY, ROW, STORE

# A file that is passed over as damaged would let some of these tests pass.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def store(tmp_path):
    """A copy in which the older runs have the later files, as a checkout may leave them."""
    copy, now = shutil.copytree(STORE, tmp_path / "store"), time.time()
    for age, path in enumerate(sorted(copy.glob("*/*"))):
        os.utime(path, (now - 60 * age,) * 2)
    return copy


@pytest.fixture
def night(store):
    return partial(stores.night, store)


def test_the_history_opens(store):
    runs = rf.history(store)
    assert len(runs) == sum(len(nights) for nights, _, _ in CHECKS.values())
    last = runs[runs.run_id == "night 20"].set_index("name")
    assert last.status.to_dict() == dict.fromkeys(CHECKS, "fail") | {
        "sound": "pass",
        "pinned": "pass",
        "cancelled": "warn",
    }
    assert last.note.dropna().to_dict() == dict.fromkeys(
        [ACCEPTED_ROW, "event", "change", "loss"], "looked into"
    )
    assert set(last.load) == {"2025-03-21"}
    assert set(last.time) == {pd.Timestamp("2025-03-22T05:00Z")}
    assert set(last.accepted_at.dropna()) == {pd.Timestamp("2025-03-22T09:00Z")}


def test_only_the_loads_since_the_last_run_are_judged(night):
    result = night("sound", 22, ORDERS)
    assert (result.status, result.rows) == ("pass", 2 * PER_DAY)


def test_a_deleted_load_fails(night):
    assert night("sound", 21, stores.without_load()).failures == ("missing_loads",)


def test_a_load_that_was_cut_fails(night):
    assert night("sound", 21, ORDERS[~ORDERS.id.between(OLD_ROW, OLD_ROW + 12)]).failures == ("size",)


def test_a_changed_old_row_is_judged_and_the_rest_of_its_load_is_not(night):
    result = night("sound", 21, stores.scaled(ORDERS.id == OLD_ROW, 10))
    assert (result.failures, flagged_ids(result), result.rows) == (("flagged",), [OLD_ROW], PER_DAY + 1)


def test_a_rewritten_history_is_compared_with_the_stored_totals(night):
    assert "×100 what they were" in night("sound", 21, stores.scaled(ORDERS.id >= 0, 100)).reasons[0]


def test_a_loss_of_rows_is_usual_only_where_the_store_has_seen_one(night):
    table = stores.after_cancellations(2)
    assert [night(name, 21, table).status for name in ("cancelled", "sound")] == ["pass", "warn"]


def test_a_load_that_failed_is_remembered(night):
    assert "nor accepted: 2025-03-21." in str(night("failed", 21, stores.wrong_row()))


def test_a_stored_flag_is_not_new(night):
    result = night("failed", 20, stores.wrong_row())
    assert (flagged_ids(result), result.summary()["new"]) == ([ROW], 0)


def test_a_stored_run_can_be_accepted(night, store):
    accept_stored(store, "failed", None)
    assert night("failed", 20, stores.wrong_row()).status == "pass"


def test_a_retry_replaces_its_run(night, store):
    assert Path(night("sound", 20, ORDERS, run_id="night 20").path) == store / "sound" / "night 20.parquet"


def test_a_load_that_stays_deleted_fails_until_that_is_accepted(night):
    table = stores.without_load()
    assert [night(name, 21, table).failures for name in ("held", "loss")] == [("missing_loads",), ()]


def test_a_restored_load_is_not_new(night):
    result = night("held", 21, ORDERS)
    assert (result.status, result.rows) == ("pass", 2 * PER_DAY)


@pytest.mark.parametrize(("factor", "status"), [(10, "pass"), (20, "fail")])
@pytest.mark.parametrize(("name", "options"), [("pinned", BY_KEY), (ACCEPTED_ROW, {})])
def test_a_row_stays_accepted_with_its_value_alone(night, name, options, factor, status):
    result = night(name, 20, stores.wrong_row(factor), **options)
    assert (result.status, flagged_ids(result)) == (status, [ROW])


@pytest.mark.parametrize(("factor", "failures"), [(2, ()), (5, ("event",))])
def test_an_event_stays_accepted_at_its_size_alone(night, factor, failures):
    assert night("event", 20, stores.event(factor)).failures == failures


def test_a_change_stays_accepted(night, store):
    assert night("change", 21, stores.change()).status == "pass"
    next(store.glob("change/_accepted-*.json")).unlink()
    assert "change" in night("change", 21, stores.change()).failures


def stored(path):
    file = read_audit_file(fs.LocalFileSystem(), str(path))
    return file.footer, dict(np.load(io.BytesIO(file.state)))


@pytest.mark.parametrize("name", ["held", "pinned"])
def test_the_same_run_is_stored_with_the_same_entries(name, tmp_path):
    """Entries may be added, and what was learned may change."""
    runs, options, _ = CHECKS[name]
    results = [stores.night(tmp_path, name, *run, **options) for run in runs]
    (footer, state), (old_footer, old_state) = map(
        stored, [results[-1].path, STORE / name / "night 20.parquet"]
    )
    assert footer.keys() >= old_footer.keys()
    assert footer["options"].items() >= old_footer["options"].items()
    assert footer["size"].keys() == old_footer["size"].keys()
    for entry in ("format_version", "digest", "sample", "load", "as_of", "arrivals", "status_counts"):
        assert footer[entry] == old_footer[entry], entry
    for entry, array in old_state.items():
        expected = pytest.approx(array) if entry.endswith("totals") else array.tolist()
        found = state[entry] if entry.endswith("totals") else state[entry].tolist()
        assert (state[entry].dtype, found) == (array.dtype, expected), entry


def test_the_same_acceptance_is_stored_with_the_same_entries(tmp_path):
    for run in CHECKS["loss"][0]:
        result = stores.night(tmp_path, "loss", *run, run_id=f"night {run[0]}")
    result.accept(note="looked into")
    new, old = (json.loads(next(root.glob("loss/*.json")).read_text()) for root in (tmp_path, STORE))
    for record in (new, old):
        record["time"] = record["findings"][0]["text"] = ""
    assert new == old


def test_a_long_name_keeps_its_folder():
    assert Path(run_path("store", "a" * 201, ".b")).parts[-2:] == (
        "a" * 100 + "~a92efd82109373e58f9a2056dee01e80",
        "%2Eb.parquet",
    )
