"""Fits that a release saved in format version 2 keep their lines, and tell sound rows from wrong ones."""

import json

import pytest

import robustframe as rf
from robustframe.formats.noise import read_noise
from tests.model.saved.version2 import FOLDER, MODELS, kept_rows, lines, scores

each_fit = pytest.mark.parametrize("name", MODELS)


def load(name):
    return rf.load(FOLDER / f"{name}.fit")


def assert_as_released(found, file, only=""):
    released = json.loads((FOLDER / file).read_text())
    compared = {column: values for column, values in released.items() if column.endswith(only)}
    assert compared
    for column, expected in compared.items():
        close = [
            pytest.approx(value, rel=1e-9, abs=1e-300) if isinstance(value, float) else value
            for value in expected
        ]
        assert found[column] == close, column


@each_fit
def test_the_lines_are_as_they_were_saved(name):
    assert_as_released(lines(load(name), kept_rows(name)), f"{name}.lines.json")


@each_fit
def test_sound_rows_pass_and_grossly_wrong_ones_are_flagged(name):
    rows = kept_rows(name).query("case in ('sound', 'wrong')")
    assert load(name).audit(rows)["robust_outlier"].tolist() == (rows["case"] == "wrong").tolist()


@each_fit
def test_the_migrated_noise_gives_the_scores_and_flags_that_were_saved(name):
    """p-values and ranges may differ, where the chance of a zero has become simpler."""
    found = scores(load(name), kept_rows(name))
    assert_as_released(found, f"{name}.scores.json", only=("robust_score", "robust_outlier", "robust_status"))


@each_fit
def test_a_migrated_fit_is_saved_in_the_newest_version_and_stays_the_same(name, tmp_path):
    load(name).save(tmp_path / "again.fit")
    assert (tmp_path / "again.fit").read_bytes().startswith(b"robustframe fit 3\n")
    rows = kept_rows(name)
    assert rf.load(tmp_path / "again.fit").audit(rows).equals(load(name).audit(rows))


def test_the_files_have_every_part_of_the_noise():
    files = [(FOLDER / f"{name}.fit").read_bytes().split(b"\n") for name in MODELS]
    assert {file[0] for file in files} == {b"robustframe fit 2"}
    noises = [json.loads(file[1])["noise"] for file in files]
    for part in ("spread", "prior", "step", "zeros", "stops_at_zero"):
        assert {bool(noise[part]) for noise in noises} == {False, True}, part
    for part, entries in (("tails", 2), ("horizons", 2), ("ratios", 4)):
        for at in range(entries):
            assert any(noise[part][at] for noise in noises), (part, at)
    assert any(noise["prior"] and noise["prior"][2] > 1 for noise in noises)
    assert {noise["sign"] for noise in noises} == {-1, 0, 1}
    assert {noise["skew"] for noise in noises} == {0.0, 0.5, 1.0}


@pytest.mark.parametrize("slope", [0.0, 1e-300, 3e-4, 2.0])
@pytest.mark.parametrize("level", [-5.0, 0.2, 5.0])
def test_any_curve_for_the_chance_of_a_zero_is_migrated(level, slope):
    noise = json.loads((FOLDER / "counts.fit").read_bytes().split(b"\n")[1])["noise"]
    zeros = read_noise(noise | {"zeros": [0.05, 1.0, level, slope]}, version=2).zeros
    assert 0 < zeros.chance < 1
    assert zeros.largest > 0
