"""The saved file: it gives back the fit, or a clear error."""

import dataclasses
import datetime
import hashlib
import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import robustframe as rf
from robustframe.files import storage
from tests.model.saved import FOLDER, MODELS, outcome, sales
from tests.tables import line


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sales.fit"


@pytest.fixture(scope="module")
def fit():
    return rf.fit(sales(150, 5), **MODELS["columns"])


def reloaded(fit, path):
    fit.save(path)
    return rf.load(path)


@pytest.mark.needs("frames")
@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_fit_is_the_one_that_was_saved(engine, name, path):
    fit, new = rf.fit(engine.frame(sales(150, 5)), **MODELS[name]), engine.frame(sales(60, 8))
    loaded = reloaded(fit, path)
    assert (loaded.options, loaded.spread, loaded.skew, str(loaded)) == (
        fit.options,
        fit.spread,
        fit.skew,
        str(fit),
    )
    assert loaded.coefficients.equals(fit.coefficients)
    assert loaded.groups.equals(fit.groups)
    assert loaded.unusual_groups(alpha=0.9).equals(fit.unusual_groups(alpha=0.9))
    assert engine.to_arrow(loaded.predict(new)).equals(engine.to_arrow(fit.predict(new)))
    assert engine.to_arrow(loaded.audit(new, columns="all")).equals(
        engine.to_arrow(fit.audit(new, columns="all"))
    )


@pytest.mark.parametrize("name", MODELS)
def test_files_of_version_1_still_give_what_they_gave(name):
    found = outcome(rf.load(FOLDER / f"{name}.fit"))
    for column, expected in json.loads((FOLDER / f"{name}.json").read_text()).items():
        close = [pytest.approx(value, rel=1e-9) if isinstance(value, float) else value for value in expected]
        assert found[column] == close, column


@pytest.mark.parametrize(
    "keys",
    [
        ["007", "7", None],
        [2**63 - 1, 2**63 - 2, 0],
        [0.5, np.nan, -0.0],
        [True, False, None],
        [None, None, None],
        pd.date_range("2024", periods=3, tz="Asia/Tokyo"),
        pd.period_range("2024-01", periods=3, freq="M"),
        pd.cut([1, 2, 3], 3),
    ],
)
def test_keys_of_every_kind_find_their_groups_again(keys, path):
    table = line().assign(key=pd.Series(keys).repeat(20).array)
    fit = rf.fit(table, "y", "x", by="key")
    loaded = reloaded(fit, path)
    assert loaded.groups.equals(fit.groups)
    assert loaded.predict(table).equals(fit.predict(table))
    assert loaded.predict(table)["robust_fitted"].notna().all()


@pytest.mark.parametrize(
    "labels",
    [
        np.arange(3),
        pd.MultiIndex.from_product([["a"], ["x", "y", "z"]]),
        pd.date_range("2024", periods=3),
        [datetime.date(2024, 1, day) for day in (1, 2, 3)],
    ],
)
def test_labels_need_not_be_text(labels, path):
    table = line().set_axis(labels, axis=1)
    fit = rf.fit(table, labels[1], [labels[0]], by=[labels[2]])
    assert reloaded(fit, path).audit(table).equals(fit.audit(table))


def test_a_fit_of_no_rows_loads(path):
    assert reloaded(rf.fit(sales(0, 5), "y", "x", by="shop", fallback=[]), path).groups.empty


def test_a_failed_save_leaves_the_good_file(fit, path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    fit.save(path)
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(rf.RobustFrameError, match="No space left"):
        rf.fit(line(), "y", "x").save(path)
    assert list(path.parent.iterdir()) == [path]
    assert rf.load(path).groups.equals(fit.groups)


def test_any_changed_byte_and_any_cut_is_refused(fit, path):
    fit.save(path)
    content = path.read_bytes()
    for at in [*range(20), *range(20, len(content), 97), len(content) - 1]:
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(rf.RobustFrameError, match=r"sales\.fit.*damaged"):
                rf.load(path)


def test_other_files_are_refused(fit, path):
    with pytest.raises(rf.RobustFrameError, match=r"Cannot load .*sales\.fit"):
        rf.load(path)
    path.write_bytes(pickle.dumps(fit))
    with pytest.raises(rf.RobustFrameError, match=r"not a file that Fit\.save wrote"):
        rf.load(path)


def edit(path, old, new):
    """Change a file and put its checksum right, as another program might."""
    body = path.read_bytes()[:-32]
    assert old in body
    body = body.replace(old, new, 1)
    path.write_bytes(body + hashlib.sha256(body).digest())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"fit 3\n", b"fit 4\n", "version 4.*Upgrade"),
        (b'"sign": 1', b'"sign": 5', "out of range"),
        (b'"tails": [null, null]', b'"tails": [[NaN, 3], null]', "out of range"),
        (b'"pandas"', b'"os"', "no library"),
        (b'"intercept": true', b'"intercept": 7', "intercept must be"),
        (b'"x": ["x", "kind", "day"]', b'"x": ["x"]', "damaged"),
        (b'"by": ["region", "shop"]', b'"by": []', "several groups"),
        (b'"spread": 0.5', b'"spread": 7', "out of range"),
        (b'"noise"', b'"sound"', "damaged"),
        (b'"sign": 1', b'"sign": 1, "trend": 1', "no part 'trend'"),
    ],
)
def test_a_good_checksum_is_not_enough(fit, path, old, new, message):
    fit.save(path)
    edit(path, old, new)
    with pytest.raises(rf.RobustFrameError, match=message):
        rf.load(path)


@pytest.mark.parametrize("of_fallback", [False, True])
@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("columns", lambda array: array + 1),
        ("columns", lambda array: -array),
        ("columns", lambda array: array.astype(float)),
        ("ranks", lambda array: array + 99),
        ("status", lambda array: array + 9),
        ("factors", lambda array: array[:, 1:]),
        ("line", lambda array: np.hstack([array, array])),
    ],
)
def test_arrays_that_would_lead_a_kernel_astray_are_refused(fit, path, of_fallback, name, spoil):
    def spoiled(models):
        return dataclasses.replace(models, **{name: spoil(getattr(models, name))})

    state = fit._state
    if of_fallback:
        fallback = state.learned.fallback._replace(models=spoiled(state.learned.fallback.models))
        state = state._replace(learned=state.learned._replace(fallback=fallback))
    else:
        fits = dataclasses.replace(state.summaries.fits, models=spoiled(state.summaries.fits.models))
        state = state._replace(summaries=state.summaries._replace(fits=fits))
    with pytest.raises(rf.RobustFrameError, match="damaged"):
        reloaded(rf.Fit(state), path)


def test_a_formula_in_a_file_is_not_code(path):
    marker = path.with_name("ran")
    rf.fit(line(), "y ~ x").save(path)
    edit(path, b'"y ~ x"', json.dumps(f"y ~ I(open({str(marker)!r}, 'w'))").encode())
    with pytest.raises(rf.RobustFrameError, match="open"):
        rf.load(path)
    assert not marker.exists()


def test_no_message_shows_the_password_of_a_uri(tmp_path, monkeypatch):
    (tmp_path / "other").write_text("no fit")
    model, uri = rf.fit(rf.datasets.contaminated(), "y"), "s3://name:secret@bucket/"
    local = storage.resolve(tmp_path)[0]
    monkeypatch.setattr(storage, "resolve", lambda path: (local, f"{tmp_path}/{path.removeprefix(uri)}"))
    with pytest.raises(rf.RobustFrameError, match="Cannot load s3://bucket/other: it is not"):
        rf.load(uri + "other")
    with pytest.raises(rf.RobustFrameError, match="Cannot write s3://bucket/: it is a folder"):
        model.save(uri)


def test_a_new_process_knows_intervals_and_periods(tmp_path):
    table = line().assign(month=pd.Period("2000-07"), band=lambda rows: pd.qcut(rows["x"], 2))
    fit = rf.fit(table, "y", "band", by="month")
    fit.save(tmp_path / "saved.fit")
    code = "import sys, robustframe as rf; print(rf.load(sys.argv[1]).coefficients[['month', 'term']])"
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "saved.fit"], text=True)
    assert printed == f"{fit.coefficients[['month', 'term']]}\n"
