"""What stands between Python and the machine code: checks of arguments, and names made from the source."""

import ast

import llvmlite.binding
import numpy as np
import pytest

from robustframe.kernels.native import objects, processors
from robustframe.kernels.native.calling import Signature
from robustframe.kernels.ordering import copy_records, number_by_first_row


@pytest.mark.parametrize(
    "values",
    [np.zeros(2, np.int32), np.zeros(4, int)[::2], np.zeros((2, 1), int), np.zeros(2, ">i8"), [0, 0]],
)
def test_an_array_of_another_kind_is_refused(values):
    with pytest.raises(TypeError, match="number_by_first_row, values must be a C-contiguous array of int64"):
        number_by_first_row(values, 0, np.full(1, -1, np.int32), np.empty(2, np.int32))


def test_an_array_in_fortran_order_is_refused():
    with pytest.raises(TypeError, match="copy_records, records must be a C-contiguous"):
        copy_records(np.ones((3, 2)).T, np.array([0]), 0, 1, np.array([0]), np.zeros((1, 1)))


def test_an_annotation_that_gives_no_type_is_refused():
    def vague(values: np.ndarray) -> None: ...

    with pytest.raises(TypeError, match="typed arrays"):
        Signature(vague)


@pytest.mark.parametrize("path", sorted(objects.SOURCES.glob("*.py")), ids=lambda path: path.name)
def test_a_digest_covers_all_that_a_module_takes_from_the_package(path):
    """It follows only `from robustframe.kernels.<module> import ...`, at the top level."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("robustframe") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("robustframe"):
            assert node.module.startswith("robustframe.kernels.")
            assert node in tree.body


@pytest.mark.skipif("x86-64" not in processors.classes(), reason="other architectures have one class")
@pytest.mark.parametrize(
    ("lacking", "expected"),
    [(None, "x86-64-v4"), ("avx512vl", "x86-64-v3"), ("fma", "x86-64"), ("sse4.2", "x86-64")],
)
def test_a_processor_gets_only_code_that_it_can_run(monkeypatch, lacking, expected):
    features = {name: name != lacking for name in llvmlite.binding.get_host_cpu_features()}
    monkeypatch.setattr(llvmlite.binding, "get_host_cpu_features", lambda: features)
    assert processors.own_class() == expected
