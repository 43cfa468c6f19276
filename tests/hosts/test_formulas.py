"""Formulas: their columns against formulaic's own, and what they remember, refuse and leave unchecked."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from formulaic import model_matrix
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import robustframe as rf
from robustframe.columns.formula.parsing import parse_formula
from robustframe.columns.source import Source
from robustframe.columns.terms import learn_terms, model_columns, read_rows
from robustframe.engine.batch import gather_rows
from robustframe.formats.saved_terms import read_terms, write_terms
from robustframe.options import Options
from tests.results import STRICT

pytestmark = pytest.mark.filterwarnings(*STRICT, "ignore::robustframe.ModelWarning")

FORMULAS = [
    "y ~ 1",
    "log(y) ~ np.sqrt(a) + I(b**2 / 3) + {a * b}",
    "y ~ a + kind - 1",
    "y ~ a * kind",
    "y ~ kind / a",
    "y ~ kind * C(code)",
    "y ~ kind:C(code)",
    "y ~ 0 + kind:C(code) + a:kind",
    "y ~ (a + b + kind)**2",
    "scale(y) ~ center(a) + I(scale(b)**2)",
    "y ~ poly(a, 3) * kind",
    "y ~ bs(a, df=6) + bs(scale(b), knots=[-0.5, 0.5], degree=2)",
]


def sample(rows=120):
    rng = np.random.default_rng(1)
    a, b = rng.uniform(1, 10, (2, rows))
    y = 10 + 2 * a + b + rng.normal(size=rows)
    kind, code = rng.choice(["u", "v", "w"], rows), rng.integers(1, 4, rows)
    return pd.DataFrame({"y": y, "a": a, "b": b, "kind": kind, "code": code})


def source(frame):
    return Source.of(pa.table(frame))


def learned(frame, formula):
    return learn_terms(source(frame), Options.parse(formula))


def matrix(terms, frame):
    """The columns that the engine fits, and then y."""
    rows = read_rows(source(frame), terms, Options.parse("y"))
    return gather_rows(rows, np.arange(len(frame))).table[:, : len(frame)].T


def statuses(frame, formula):
    return rf.audit(frame, formula)["robust_status"].tolist()


@pytest.mark.parametrize("formula", FORMULAS)
def test_columns_and_their_names_are_those_of_formulaic(formula):
    table = sample()
    y, x = model_matrix(formula, table.astype({"kind": "category"}))
    terms = learned(table, formula)
    assert (terms.label, terms.names) == (y.columns[0], list(x.columns))
    assert_allclose(matrix(terms, table), np.c_[x, y], atol=1e-12)


@pytest.mark.parametrize("formula", FORMULAS)
def test_restored_terms_give_a_few_rows_the_values_they_had_in_the_table(formula):
    table = sample()
    terms = learned(table, formula)
    restored = read_terms(json.loads(json.dumps(write_terms(terms), allow_nan=False)), Options.parse(formula))
    assert restored.names == terms.names
    assert_array_equal(matrix(restored, table[:2]), matrix(terms, table)[:2])


@pytest.mark.parametrize("model", [*((formula,) for formula in FORMULAS), ("y", ["a", "kind"])])
def test_a_shuffled_stream_teaches_what_the_table_does(model):
    table, options = sample(), Options.parse(*model)
    shuffled = pa.table(table.sample(frac=1, random_state=0))

    def scan(names, work):
        return [work(Source.of(batch)) for batch in shuffled.select(names).to_batches(7)]

    streamed, whole = learn_terms(Source.of(shuffled[:0]), options, scan), learn_terms(source(table), options)
    assert streamed.names == whole.names
    assert_array_equal(matrix(streamed, table), matrix(whole, table))


@pytest.mark.parametrize("intercept", [True, False])
def test_a_plain_formula_is_y_and_x(engine, intercept):
    table = sample().assign(day=pd.date_range("2024-01-01", periods=120, freq="7h"), big=lambda t: t["b"] > 5)
    table.loc[3, "kind"] = table.loc[4, "a"] = None
    x = ["kind", "a", "day", "big"]
    expected = engine.audit(table, "y", x, intercept=intercept)
    assert_frame_equal(
        engine.audit(table, f"y ~ {int(intercept)} + {' + '.join(x)}"), expected, check_exact=True
    )


def test_column_terms_keep_the_type_of_their_levels():
    table = sample().assign(day=lambda t: pd.Categorical(pd.to_datetime(t["code"], unit="D")))
    table["band"] = pd.cut(table["b"], 3)
    options = Options.parse("y", ["a", "day", "kind", "band"])
    terms = learn_terms(source(table), options)
    restored = read_terms(json.loads(json.dumps(write_terms(terms))), options)
    assert_array_equal(matrix(restored, table[:3]), matrix(terms, table)[:3])


@pytest.mark.parametrize("damage", [{"levels": {"kind": "AAAA"}}, {"transforms": {}}, {"levels": None}])
def test_a_damaged_state_is_refused(damage):
    formula = "y ~ scale(a) + kind"
    with pytest.raises(rf.RobustFrameError, match="damaged"):
        read_terms(write_terms(learned(sample(), formula)) | damage, Options.parse(formula))


@pytest.mark.parametrize("formula", ["y ~ a + kind", "y ~ a:kind", "y ~ C(kind):C(code)"])
def test_an_unseen_level_is_unidentified_and_a_null_is_missing(formula):
    new = sample()[:3].assign(kind=["u", "new", None])
    audited = rf.fit(sample(), formula).audit(new)
    assert audited["robust_status"].tolist() == ["ok", "unidentified", "missing"]


@pytest.mark.parametrize(
    "term", ["log(a)", "I(1 / log(a))", "I(log(a) > 1)", "poly(log(a), 2)", "bs(log(a)):kind"]
)
def test_rows_without_a_value_are_missing(term):
    table = sample()
    table.loc[:3, "a"] = [0, -1, np.nan, np.inf]
    assert statuses(table, f"y ~ {term}") == ["missing"] * 4 + ["ok"] * 116


@pytest.mark.parametrize("formula", FORMULAS[1:])
@pytest.mark.parametrize("rows", [0, 1])
def test_a_table_too_small_to_learn_from_raises_nothing(formula, rows):
    assert statuses(sample()[:rows], formula) == ["too_few_rows"] * rows


@pytest.mark.parametrize("term", ["center(a)", "scale(a)"])
def test_one_wild_value_does_not_spoil_a_transform(term):
    table = sample()
    table.loc[0, "a"] = 1e300
    fitted, plain = (rf.audit(table, f"y ~ {x} + b")["robust_fitted"][1:] for x in (term, "a"))
    assert_allclose(fitted, plain, rtol=1e-5)


def test_a_spline_spans_its_range_though_the_knots_are_tied():
    table = sample().assign(a=lambda t: t["a"].clip(upper=5))
    table["y"] = table["a"] ** 2
    assert_allclose(rf.audit(table, "y ~ bs(a, df=6)", method="ols")["robust_fitted"], table["y"], rtol=1e-6)


def test_dates_are_days_and_compare_with_text():
    table = sample()[:3].assign(
        day=pd.to_datetime(["1970-01-02 12:00", "1970-01-09 00:00", None]), kind=["u", "v", None]
    )
    terms = learned(table, "y ~ 0 + I(day % 7) + I(day >= '1970-01-05') + I(kind == 'u')")
    assert_array_equal(matrix(terms, table)[:, :3], [[1.5, 0, 1], [1, 1, 0], [np.nan] * 3])


@pytest.mark.parametrize(
    "name", ["a b", 'a"b', "x; DROP TABLE t", "人口（男）", "class", "log", "a~b", "2020", "µg", "it's"]
)
def test_any_name_works_in_backticks(name):
    table = sample().rename(columns={"a": name, "b": f"{name} 2"})
    formula = f"y ~ `{name}` + log(`{name}` + `{name} 2`)"
    assert model_columns(Options.parse(formula)) == ("y", name, f"{name} 2")
    terms = learned(table, formula)
    assert terms.names[1] == name
    assert_array_equal(matrix(terms, table), matrix(learned(sample(), "y ~ a + log(a + b)"), sample()))


def test_keywords_and_words_outside_ascii_need_no_backticks():
    assert model_columns(Options.parse("log(yield) ~ C(class) + log(µg) + Air.Flow")) == (
        "yield",
        "class",
        "µg",
        "Air.Flow",
    )


def test_a_column_stays_a_column():
    table = sample().rename(columns={"y": "a ~ b"})
    assert_array_equal(
        rf.audit(table, "a ~ b", "a")["robust_score"], rf.audit(sample(), "y", "a")["robust_score"]
    )
    with pytest.raises(rf.RobustFrameError, match="Move x into it"):
        rf.audit(sample(), "y ~ a", "b")


@pytest.mark.parametrize(
    "factor",
    [
        "print(a)",
        "np.load('a')",
        "I(a.real)",
        "I(a[0])",
        "a.mean()",
        "{a and b}",
        "np.log.reduce(a)",
        "lag(a)",
    ],
)
def test_only_listed_functions_are_allowed(factor):
    with pytest.raises(rf.RobustFrameError, match="not allowed"):
        parse_formula(f"y ~ {factor}")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ log(knid)", "Did you mean 'kind'"),
        ("y ~ lgo(a)", "Did you mean 'log'"),
        ("y ~ log(kind)", "'kind', which holds text"),
        ("kind ~ a", "must hold numbers"),
        ("y + a ~ b", r"I\(a \+ b\)"),
        ("~ a", "write the column to check"),
        ("y ~ ", "a term is missing"),
        ("y ~ (a", "cannot be read"),
        ("y ~ log(a b)", "cannot be read"),
        ("y ~ .", "Name each column"),
        ("y ~ a + (1 | kind)", "y: in the formula"),
        ("y ~ a | kind", "give groups as by"),
        ("y ~ a^2", r"I\(x\*\*2\)"),
        ("y ~ I(a^2)", r"power with \*\*"),
        ("log(y) ~ y", "both sides"),
        ("y ~ 0", "nothing to fit"),
        ("y ~ 2:a", "uses no column"),
        ("y ~ log(a, 2)", "one argument"),
        ("y ~ poly(a, b)", "plain numbers, degree, raw"),
        ("y ~ poly(a, 1000000)", "from 1 to 128"),
        ("y ~ log(poly(a, 2))", "several columns"),
        ("y ~ log(C(code))", "is a category"),
        ("y ~ I(a > 'u')", "cannot be worked out"),
        ("y ~ C(a)", "more than 128 distinct values"),
        ("y ~ C(floor(10 * a)) * C(floor(10 * b))", "8,100 coefficients"),
        ("y ~ " + "*".join(f"x{j}" for j in range(40)), "expands too far"),
        ("y ~ (a + b + kind)**99999999999", "expands too far"),
    ],
)
def test_a_wrong_formula_is_told_why(formula, message):
    with pytest.raises(rf.RobustFrameError, match=message):
        rf.audit(sample(5000), formula)


ROWS = pd.DataFrame({"a": np.arange(100) % 20, "y": np.random.default_rng(0).normal(size=100)})


def test_many_numbers_as_text_are_refused_unless_declared_a_category():
    assert len(rf.fit(ROWS.astype({"a": str}), "y", "a").coefficients) == 20  # Whole numbers pass for codes.
    text = ROWS.assign(a=(ROWS["a"] / 4).astype(str))
    for model in [("y", "a"), ("y ~ a",)]:
        with pytest.raises(rf.RobustFrameError, match=r"numbers as text.*C\(a\)"):
            rf.audit(text, *model)
        assert len(rf.fit(text.astype({"a": "category"}), *model).coefficients) == 20
    assert len(rf.fit(text, "y ~ C(a)").coefficients) == 20


def test_intervals_are_named_as_pandas_shows_them():
    fit = rf.fit(ROWS.assign(c=pd.cut(ROWS["a"], [-1, 5, 20])), "y", "c")
    assert fit.coefficients["term"].tolist() == ["Intercept", "c[T.(5, 20]]"]


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        ({"y": "y / a ~ 1"}, r"I\(a / b\)"),
        ({"y": "y ~ I(a > 2 & a < 9)"}, "parentheses"),
        ({"y": "y ~ month"}, "to_timestamp"),
        ({"y": "y", "train": "a"}, "Convert it to Booleans"),
    ],
)
def test_a_common_slip_gets_the_advice_that_mends_it(model, advice):
    with pytest.raises(rf.RobustFrameError, match=advice):
        rf.audit(ROWS.assign(month=pd.period_range("2000-01", periods=100, freq="M")), **model)
