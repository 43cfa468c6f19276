"""A check on Spark gives the run that pandas gives."""

import pandas as pd
import pyarrow as pa

import robustframe as rf
from tests.checks.orders import check, flagged_ids, orders
from tests.checks.shop import ROWS, night, scaled, shop


def test_a_run_is_that_of_pandas(spark, tmp_path):
    table = orders(wrong=[3, 230, 235])
    table = pd.concat([table, table[-8:]], ignore_index=True).assign(day=lambda table: table.day.dt.date)
    options = {"batch": "day", "key": "id", "accept": pa.table({"id": ["230"]}), "store": tmp_path}
    frames = {"pandas": table, "spark": spark.createDataFrame(pa.table(table)).repartition(3)}
    expected, result = (check(frame, name=name, **options) for name, frame in frames.items())
    assert result.failures == ("duplicate_keys", "size", "flagged")
    assert (result.reasons, flagged_ids(result)) == (expected.reasons, [230, 235, 235])
    assert len(rf.history(tmp_path).drop(columns=["name", "run_id", "time", "path"]).drop_duplicates()) == 1
    result.write_report(tmp_path / "report.html")
    assert result.reasons[-1] in (tmp_path / "report.html").read_text("utf-8")


def test_what_came_or_went_since_the_last_run_is_found_as_on_pandas(spark, tmp_path):
    table = shop().assign(day=lambda table: table.day.dt.date)
    load = table.id // ROWS
    spoiled = scaled(scaled(table, load == 34, 100), table.id == 500, 100)
    spoiled = scaled(spoiled, (load == 35) & (table.id % 5 < 2), float("nan"))
    spoiled = spoiled[(load != 33) & ((load != 35) | (table["product"] != "p03"))]
    results = []
    for name, host in {
        "pandas": pd.DataFrame,
        "spark": lambda rows: spark.createDataFrame(pa.table(rows)),
    }.items():
        night(table, 32, name=name, store=tmp_path)
        results.append(night(host(spoiled.reset_index(drop=True)), name=name, store=tmp_path))
    assert set(results[0].failures) == {"missing_loads", "event", "coverage", "flagged"}
    assert results[1].reasons == results[0].reasons
    assert results[1].findings["text"].to_pylist() == results[0].findings["text"].tolist()


def test_no_rows_never_pass(spark, tmp_path):
    empty = spark.createDataFrame(pa.table(orders())).limit(0)
    assert check(empty, batch="day", key="id", store=tmp_path).failures == ("too_little_checked",)
