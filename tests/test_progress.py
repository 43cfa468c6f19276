"""The progress bar, which stands on standard error while the work lasts."""

import duckdb
import pyarrow as pa
import pytest

import robustframe as rf
from tests.tables import sound


@pytest.mark.parametrize(
    "hosted", [pa.table, lambda table: duckdb.from_arrow(pa.table(table))], ids=["arrow", "relation"]
)
@pytest.mark.parametrize("progress", [True, False, None])
def test_the_bar_runs_to_its_end_only_where_it_is_asked_for(hosted, progress, capsys):
    rf.audit(hosted(sound(3_000, 20)), "y", "x1", by="group", threads=2, progress=progress)
    out, err = capsys.readouterr()
    assert out == ""
    assert ("fitting" in err and "100%" in err) if progress else err == ""
