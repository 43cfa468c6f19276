import numpy as np
import pandas as pd
import pytest

from robustframe import RobustFrameError, datasets


@pytest.mark.parametrize("generate", [datasets.election, datasets.contaminated])
def test_the_seed_decides_the_table(generate):
    pd.testing.assert_frame_equal(generate(seed=3), generate(seed=3))
    assert not generate(seed=3).equals(generate(seed=4))
    assert generate()["planted"].dtype == bool


def test_stations_nest_in_municipalities_of_very_uneven_size():
    stations = datasets.election()
    sizes = stations.groupby("municipality").size()
    assert 2_000 < len(stations) < 6_000
    assert stations["station"].is_unique
    assert len(sizes) == 150
    assert sizes.max() > 30 * sizes.min()
    assert (stations.groupby("municipality")["region"].nunique() == 1).all()
    assert (stations["votes"] + stations["rival_votes"] <= stations["valid_votes"]).all()


def test_each_planted_row_is_spoiled_as_its_kind_says_and_no_other_row_is():
    true, entered = datasets.election(share=0), datasets.election(share=0.05)
    kind = entered["planted_kind"]
    assert entered["planted"].sum() == round(0.05 * len(entered))
    assert entered["planted"].equals(kind.notna())
    assert entered["planted"].equals(entered["votes"] != true["votes"])
    assert set(kind.dropna()) == {"zero", "swap", "dropped_digit"}
    assert (entered["votes"] == 0)[kind == "zero"].all()
    assert (entered["votes"] == true["votes"] // 10)[kind == "dropped_digit"].all()
    assert (entered["votes"] == true["rival_votes"])[kind == "swap"].all()
    assert (entered["rival_votes"] == true["votes"])[kind == "swap"].all()


def test_sound_counts_have_binomial_noise():
    stations = datasets.election(share=0)
    totals = stations.groupby("municipality")[["votes", "valid_votes"]].transform("sum")
    support = totals["votes"] / totals["valid_votes"]
    expected = support * stations["valid_votes"]
    standardised = (stations["votes"] - expected) / np.sqrt(expected * (1 - support))
    assert standardised.std() == pytest.approx(1, abs=0.05)


def test_a_contaminated_sample_is_a_plane_with_a_share_of_rows_far_off():
    sample = datasets.contaminated(4_000, 3, 0.1)
    noise = sample["y"] - 1 - 2 * sample[["x1", "x2", "x3"]].sum(axis=1)
    assert list(sample.columns) == ["x1", "x2", "x3", "y", "planted"]
    assert sample["planted"].sum() == 400
    assert noise[~sample["planted"]].std() == pytest.approx(1, abs=0.05)
    assert noise[sample["planted"]].abs().mean() == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize(
    ("generate", "name", "value"),
    [
        (datasets.election, "municipalities", 0),
        (datasets.election, "share", 5),
        (datasets.contaminated, "n", 2.5),
        (datasets.contaminated, "k", -1),
    ],
)
def test_an_impossible_size_is_named(generate, name, value):
    with pytest.raises(RobustFrameError, match=f"{name} must .* not {value}"):
        generate(**{name: value})
