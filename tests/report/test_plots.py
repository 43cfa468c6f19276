"""Pictures, read back from their artists."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, font_manager, rcParams
from matplotlib.text import Text
from numpy.testing import assert_allclose

import robustframe as rf
from robustframe.report import plots
from tests.python_process import finish, start
from tests.report.tables import stores, weights
from tests.results import STRICT
from tests.time.tables import orders, scaled

pytestmark = pytest.mark.filterwarnings(
    *STRICT,
    "ignore::robustframe.ModelWarning",
    "ignore:PySpark does not yet fully support",
)

SAMPLE = rf.datasets.contaminated(80, 1)
VOTES = rf.datasets.election(30, share=0.03)
ELECTION = {"y": "votes", "x": "valid_votes", "by": "municipality"}
KINDS = ["fit", "cooks", "residuals"]


def drawn(axes, label):
    (line,) = (line for line in axes.lines if line.get_label() == label)
    return line.get_xydata()


def titles(figure):
    return [axes.get_title("left") for axes in figure.axes]


def texts(figure):
    figure.savefig(io.BytesIO(), format="png")
    return {text.get_text() for text in figure.findobj(Text)}


@pytest.mark.on_spark
def test_the_fit_shows_what_the_audit_found(engine):
    table = SAMPLE.assign(name=[f"row {row}" for row in SAMPLE.index])
    (axes,) = rf.plot(engine.frame(table), "y", "x1", label="name").axes
    audited = rf.audit(SAMPLE, "y", "x1").sort_values("x1")
    assert_allclose(sorted(drawn(axes, "flagged").tolist()), audited.query("planted")[["x1", "y"]])
    assert_allclose(drawn(axes, "MM fit"), audited[["x1", "robust_fitted"]])
    x, y = drawn(axes, "least squares").T
    assert_allclose(y, np.polyval(np.polyfit(SAMPLE["x1"], SAMPLE["y"], 1), x))
    assert {text.get_text() for text in axes.texts} == {
        f"row {row}" for row in SAMPLE.index[SAMPLE["planted"]]
    }


def test_the_band_is_the_range_that_the_fit_predicts():
    (band,) = rf.plot(SAMPLE, "y", "x1").axes[0].collections
    predicted = rf.fit(SAMPLE, "y", "x1").predict(SAMPLE)[["robust_lower", "robust_upper"]]
    assert_allclose(np.unique(band.get_paths()[0].vertices[:, 1]), np.unique(predicted))


def test_the_envelopes_of_the_one_pass_fuzzy_fit_touch_the_outermost_rows():
    (axes,) = rf.plot(SAMPLE, "y", "x1", method="fuzzy", refit=False).axes
    line, lower, upper = (line.get_ydata() for line in axes.lines[:3])
    reach = np.abs(SAMPLE.sort_values("x1")["y"] - line).max()
    assert_allclose([line - lower, upper - line], reach)


def test_both_cooks_distances_stand_side_by_side():
    audited = rf.audit(SAMPLE, "y", "x1", columns="all")
    figure = rf.plot(SAMPLE, "y", "x1", kind="cooks")
    for axes, name in zip(figure.axes, ["robust_fuzzy_cooks_d", "robust_cooks_d"], strict=True):
        assert_allclose(drawn(axes, "flagged"), audited.loc[SAMPLE["planted"], name].reset_index())


def test_residuals_stand_over_fitted_values():
    flagged = rf.audit(SAMPLE, "y", "x1")[SAMPLE["planted"]]
    (axes,) = rf.plot(SAMPLE, "y", "x1", kind="residuals").axes
    assert_allclose(drawn(axes, "flagged"), flagged[["robust_fitted", "robust_residual"]])


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (("y",), ("row", "y")),
        (("y", ["x1", "x2"]), ("fitted y", "y")),
        (("y", "kind"), ("fitted y", "y")),
        (("y ~ poly(x1, 2)",), ("x1", "y")),
        (("log(y) ~ sqrt(x1)",), ("sqrt(x1)", "log(y)")),
    ],
)
def test_the_axes_follow_the_model(model, labels):
    table = rf.datasets.contaminated(60, 2).assign(kind=["a", "b"] * 30)
    (axes,) = rf.plot(table, *model).axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == labels


def test_dates_are_dates_by_their_own_clock():
    table = SAMPLE.assign(day=pd.date_range("2024-01-01", periods=80, tz="Asia/Tokyo"))
    figure = rf.plot(table, "y", "day")
    assert dates.num2date(drawn(figure.axes[0], "MM fit")[0, 0]).strftime("%F %H") == "2024-01-01 00"
    assert "Feb" in texts(figure)


def test_the_worst_groups_come_first():
    audited = rf.audit(VOTES, **ELECTION)
    groups = audited.groupby("municipality").agg(flags=("robust_outlier", "sum"), p=("robust_p_value", "min"))
    expected = groups.sort_values(["flags", "p"], ascending=[False, True]).index.tolist()
    figure = rf.plot(VOTES, **ELECTION)
    assert titles(figure) == expected[:9]
    assert figure.get_suptitle() == "The worst 9 of 30 groups"


@pytest.mark.parametrize(
    ("by", "group", "expected"),
    [
        ("municipality", "M07", ["M07"]),
        ("municipality", ["M09", "M02"], ["M09", "M02"]),
        (["municipality", "year"], ("M07", 2024), ["M07, year 2024"]),
        (["municipality", "year"], [("M07", 2024), ("M01", 2024)], ["M07, year 2024", "M01, year 2024"]),
        ("day", "2024-05-01", ["day 2024-05-01"]),
        ("nothing", [None], ["nothing null"]),
    ],
)
def test_group_picks_by_key(by, group, expected):
    table = VOTES.assign(year=2024, day=pd.Timestamp("2024-05-01"), nothing=np.nan)
    assert titles(rf.plot(table, "votes", "valid_votes", by=by, group=group)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "cook"}, "Did you mean 'cooks'"),
        ({"label": "staton"}, "Did you mean 'station'"),
        ({"group": "m07"}, "Did you mean 'M07'"),
        ({"group": "M07", "by": None}, "give by too"),
        ({"group": "M07", "by": ["region", "municipality"]}, "one value for each"),
        ({"group": ["M07"] * 100}, "from 1 to 36"),
    ],
)
def test_a_wrong_call_is_told_why(options, message):
    with pytest.raises(rf.RobustFrameError, match=message):
        rf.plot(VOTES, **ELECTION | options)


def test_labels_of_a_tight_cluster_do_not_overlap():
    table = SAMPLE.assign(name=[f"polling station {row}" for row in range(80)])
    table.loc[:9, ["x1", "y"]] = np.random.default_rng(0).normal([5, 60], 0.1, (10, 2))
    figure = rf.plot(table, "y", "x1", label="name")
    figure.canvas.draw()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) >= 10
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_no_label_hides_a_flagged_point():
    figure = rf.plot(rf.datasets.election(), **ELECTION, label="station")
    figure.canvas.draw()
    for axes in figure.axes:
        points = axes.transData.transform(drawn(axes, "flagged"))
        assert len(axes.texts) == len(points)
        assert not any(text.get_window_extent().count_contains(points) for text in axes.texts)


def test_an_absurd_value_stands_at_the_edge_and_tells_its_size():
    table = SAMPLE.copy()
    table.loc[3, "y"], table.loc[4, "x1"] = 1e300, 1e6
    figure = rf.plot(table, "y", "x1")
    assert figure.axes[0].get_ylim()[1] < 50
    assert {"row 3 (1e+300)", "row 4 (at 1,000,000)"} <= texts(figure)


@pytest.mark.parametrize("text", [r"$\nope{$", "$x$ {0}", "投票数"])
def test_text_stays_text(text):
    if not text.isascii() and not any("CJK" in font.name for font in font_manager.fontManager.ttflist):
        pytest.skip("no CJK font is installed")
    table = SAMPLE.rename(columns={"y": text, "x1": f"{text}x"}).assign(key=f"{text}k", name=f"{text}n")
    figure = rf.plot(table, text, f"{text}x", by="key", label="name")
    assert {text + end for end in ("", "x", "k", "n")} <= texts(figure)  # A missing glyph would warn.
    assert not any(shown.get_parse_math() for shown in figure.findobj(Text) if text in shown.get_text())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("table", "tally"),
    [
        (SAMPLE[:0], "no row could be checked"),
        (SAMPLE[:2], "no row could be checked"),
        (SAMPLE.assign(y=np.nan), "no row could be checked"),
        (SAMPLE.assign(y=52.0, x1=1.0), "0 of 80 flagged"),
        (SAMPLE.assign(y=[np.inf, None] + [52.0] * 77 + [520.0]), "2 of 79 flagged, 1 not checked"),
    ],
    ids=["empty", "tiny", "null", "constant", "holes"],
)
def test_awkward_tables_draw_and_say_what_was_checked(table, tally, kind):
    assert tally in texts(rf.plot(table, "y", "x1", kind=kind))


def test_a_notebook_can_show_it_and_no_global_state_is_touched():
    before = dict(rcParams.items())
    assert rf.plot(SAMPLE, "y", "x1")._repr_png_().startswith(b"\x89PNG")
    assert dict(rcParams.items()) == before


def test_matplotlib_is_imported_on_use_and_pyplot_never():
    code = """
        import sys, robustframe as rf
        print("matplotlib" in sys.modules)
        rf.datasets.contaminated().robust.plot("y", "x1")
        print("matplotlib.pyplot" in sys.modules)
    """
    assert finish(start(code))[0].split() == ["False", "False"]


def test_a_title_is_whole_and_clear_of_the_counts():
    names = [f"Nacogdoches County {letter}" for letter in "ABC"]
    table = pd.concat([SAMPLE.assign(city=name, y=SAMPLE["y"].mask(SAMPLE.index < 12)) for name in names])
    figure = rf.plot(table, "y", "x1", by="city")
    assert sorted(titles(figure)) == names
    for axes in figure.axes:
        shown = (axes.get_title("left"), axes.get_title("right"))
        title, counts = (text.get_window_extent() for text in axes.findobj(Text) if text.get_text() in shown)
        assert not title.overlaps(counts)


def test_a_period_is_titled_as_pandas_shows_it():
    assert titles(rf.plot(SAMPLE.assign(m=pd.Period("2000-07")), "y", "x1", by="m")) == ["m 2000-07"]


def wide(rows=300):
    """Sizes from a thousand to a billion, and amounts in proportion."""
    random = np.random.default_rng(0)
    size = 10 ** random.uniform(3, 9, rows)
    return pd.DataFrame({"size": size, "amount": 3 * size * random.lognormal(0, 0.1, rows)})


def scales(figure):
    return [(axes.get_xscale(), axes.get_yscale()) for axes in figure.axes]


def test_values_that_span_orders_of_magnitude_get_logarithmic_axes():
    table = wide()
    table.loc[table["size"].idxmax(), "amount"] = 0.0
    figure = rf.plot(table, "amount", "size", label="size")
    assert scales(figure) == [("log", "log")]
    assert any(text.endswith("(0)") for text in texts(figure))  # A zero stands at the edge.
    assert scales(rf.plot(table, "amount", "size", kind="residuals")) == [("log", "linear")]
    assert scales(rf.plot(SAMPLE, "y", "x1")) == [("linear", "linear")]


def test_a_panel_with_negative_values_stays_linear_beside_logarithmic_ones():
    table = pd.concat([wide().assign(k="a"), wide().assign(k="b", amount=lambda rows: -rows["amount"])])
    assert [y for _, y in scales(rf.plot(table, "amount", "size", by="k", group=["a", "b"]))] == [
        "log",
        "linear",
    ]


@pytest.mark.parametrize(("factor", "shift"), [(300, 0), (3_000, 0), (1e7, 0), (1, 123_456_789)])
def test_ticks_of_large_numbers_do_not_overlap(factor, shift):
    table = VOTES.assign(valid_votes=VOTES["valid_votes"] * factor + shift)
    figure = rf.plot(table, **ELECTION, group=["M01", "M02", "M03"])
    for axes in figure.axes:
        low, high = axes.get_xlim()
        ticks = [tick for tick in axes.get_xticklabels() if low <= tick.get_position()[0] <= high]
        assert len({tick.get_text() for tick in ticks}) == len(ticks) >= 1
        assert not any(
            a.get_window_extent().overlaps(b.get_window_extent()) for a, b in itertools.pairwise(ticks)
        )


def test_an_expected_value_is_never_drawn_below_zero_where_y_never_is():
    (axes,) = rf.plot(weights(), "weight", "length").axes
    assert rf.audit(weights(), "weight", "length")["robust_fitted"].min() < 0
    assert drawn(axes, "MM fit")[:, 1].min() == 0


def collection(axes, label):
    (found,) = (each for each in axes.collections if each.get_label() == label)
    return found


def days_of(lines):
    return [dates.num2date(segment[0, 0]).strftime("%F") for segment in lines.get_segments()]


@pytest.mark.on_spark
def test_a_series_is_drawn_with_its_band_flags_events_and_changes(engine):
    table, model = stores(), {"y": "sales", "by": "store", "time": "day"}
    (axes,) = rf.plot(engine.frame(table), **model, group="S1").axes
    audited = rf.audit(table, **model, columns=["fitted", "lower", "upper"]).query("store == 'S1'")
    assert_allclose(drawn(axes, "expected"), np.c_[dates.date2num(audited["day"]), audited["robust_fitted"]])
    band = collection(axes, "99% of sound rows").get_paths()[0].vertices[:, 1]
    assert_allclose([band.min(), band.max()], [audited["robust_lower"].min(), audited["robust_upper"].max()])
    assert "2025-01-21" in {text.get_text()[:10] for text in axes.texts}
    assert days_of(collection(axes, "event")) == ["2025-02-10"]
    assert days_of(collection(axes, "lasting change")) == ["2025-03-12"]


def test_a_stretch_that_has_ended_is_marked_and_a_day_is_labelled_once():
    table = stores()
    table.loc[(table["store"] == "S3") & table["day"].between("2025-03-01", "2025-03-10"), "sales"] = 0
    (axes,) = rf.plot(table, "sales", by="store", time="day", group="S3").axes
    assert days_of(collection(axes, "temporary change")) == ["2025-03-01"]
    assert "zero " in {text.get_text() for text in axes.texts}

    table = orders(products=1)
    table["day"] += pd.to_timedelta(table.index % 126, "min")
    (axes,) = rf.plot(
        scaled(table, table.index.isin([1260, 1261, 1262]), 1.2), "y", "quantity", time="day"
    ).axes
    assert [text.get_text() for text in axes.texts] == ["2025-06-11"]


def test_rows_that_share_a_price_are_drawn_per_unit():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.date_range("2025-01-01", periods=40).repeat(20)})
    table["quantity"] = random.integers(1, 9, len(table))
    table["total"] = 12.5 * table["quantity"] * random.normal(1, 0.01, len(table))
    (axes,) = rf.plot(table, "total", "quantity", time="day").axes
    assert axes.get_ylabel() == "total per quantity"
    assert_allclose(drawn(axes, "expected")[:, 1], np.full(40, 12.5), rtol=0.02)
    (axes,) = rf.plot(table.assign(total=table["total"] + 50), "total", "quantity", time="day").axes
    assert axes.get_ylabel() == "total ÷ expected"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [0, 3, 200])
def test_every_kind_is_drawn_over_time(kind, rows):
    table = stores()[:rows].assign(day=lambda table: table["day"].mask(table.index == 1))
    assert rf.plot(table, "sales", by="store", time="day", kind=kind).axes[-1].get_xlabel() == "day"


def test_a_large_group_is_sampled_but_keeps_its_flags_and_counts(monkeypatch):
    monkeypatch.setattr(plots, "_MOST_POINTS", 20)
    figure = rf.plot(SAMPLE, "y", "x1")
    assert len(drawn(figure.axes[0], "not flagged")) < 40
    assert len(drawn(figure.axes[0], "flagged")) == SAMPLE["planted"].sum()
    assert f"{SAMPLE['planted'].sum()} of 80 flagged" in texts(figure)


def test_an_exact_price_and_its_change_are_not_drawn_at_the_scale_of_rounding():
    table = orders(products=1)
    table = scaled(table, table.day >= "2025-07-08", 1.35)
    table["y"] = table["y"] / 3  # Prices per unit then differ in their last bits.
    prices = table["y"] / table["quantity"]
    bottom, top = rf.plot(table, "y", "quantity", time="day").axes[0].get_ylim()
    assert bottom < prices.min() < prices.max() < top


def test_no_expected_value_is_drawn_across_a_long_gap():
    table = stores()
    table = table[~table["day"].between("2025-02-15", "2025-03-05")]
    (axes,) = rf.plot(table, "sales", by="store", time="day", group="S0").axes
    assert np.isnan(drawn(axes, "expected")[:, 1]).sum() == 1
