"""What is stored is spelled out, and a state that lacks an entry is damaged."""

import ast
import dataclasses
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from pyarrow import fs

from robustframe import formats
from robustframe.formats.audit_file import read_audit_file, write_audit_file
from robustframe.formats.stored_options import read_options, write_options
from robustframe.options import INCIDENTAL, Options
from robustframe.pipeline.flagged import FlaggedRows
from tests.formats.stores import STORE, night, without_load


@pytest.mark.parametrize("module", sorted(Path(formats.__file__).parent.glob("*.py")), ids=lambda m: m.name)
def test_the_fields_of_no_record_decide_what_is_stored(module):
    nodes = ast.walk(ast.parse(module.read_text(encoding="utf-8")))
    names = {getattr(node, "attr", None) or getattr(node, "id", None) for node in nodes}
    assert not names & {"_asdict", "_fields", "_make", "vars", "__dict__", "asdict", "astuple", "dataclasses"}


def test_every_option_that_changes_a_result_is_stored():
    """A new option must be entered in formats/stored_options.py."""
    stored = write_options(Options.parse("y"))
    assert {*stored, *INCIDENTAL} == {field.name for field in dataclasses.fields(Options)}


def test_an_unknown_option_is_not_passed_over():
    with pytest.raises(ValueError, match="no option 'trend'"):
        read_options({"y": "y", "trend": True})


@pytest.mark.parametrize("entry", ["columns", "failed_at", "losses", "held_labels", "pinned"])
def test_a_run_whose_state_lacks_an_entry_is_damaged_and_the_run_before_serves(tmp_path, entry):
    path = shutil.copytree(STORE / "held", tmp_path / "held") / "night 20.parquet"
    footer, rows, state = read_audit_file(fs.LocalFileSystem(), str(path))
    arrays, packed = dict(np.load(io.BytesIO(state))), io.BytesIO()
    del arrays[entry]
    np.savez(packed, **arrays)
    write_audit_file(FlaggedRows(rows, footer["status_counts"]), path, footer, packed.getvalue())
    with pytest.warns(UserWarning, match=f"night 20.parquet is damaged: its state lacks the entry '{entry}'"):
        assert night(tmp_path, "held", 21, without_load()).failures == ("missing_loads",)
