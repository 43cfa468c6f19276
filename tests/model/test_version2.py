"""Fits that a release saved in format version 2 keep their lines, and tell sound rows from wrong ones."""

import json

import pytest

import robustframe as rf
from tests.model.saved.version2 import FOLDER, MODELS, kept_rows, lines, scores

each_fit = pytest.mark.parametrize("name", MODELS)


def load(name):
    return rf.load(FOLDER / f"{name}.fit")


def assert_as_released(found, file):
    for column, expected in json.loads((FOLDER / file).read_text()).items():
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
def test_the_scores_are_as_they_were_saved(name):
    """Of these tests, only this one and the next rest on the model of noise."""
    assert_as_released(scores(load(name), kept_rows(name)), f"{name}.scores.json")


@each_fit
def test_a_loaded_fit_is_saved_with_the_same_description(name, tmp_path):
    load(name).save(tmp_path / "again.fit")
    again, saved = (path.read_bytes() for path in (tmp_path / "again.fit", FOLDER / f"{name}.fit"))
    assert again.split(b"\n")[:2] == saved.split(b"\n")[:2]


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
