"""Imports point one way, and each layer keeps to its libraries."""

import ast
import dataclasses
import graphlib
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import robustframe as rf
from robustframe import options
from robustframe.engine import methods
from robustframe.engine.influence import FittedScores

PACKAGE = Path(rf.__file__).parent
LAYERS = [
    *["redaction", "errors", "quoting", "arguments", "options", "text", "kernels", "engine", "progress"],
    *["columns", "files", "hosts", "databases", "pipeline", "formats", "api", "model", "findings", "report"],
    *["checks", "scanning", "sql", "dbt", "datasets", "accessors", "__init__", "cli", "__main__"],
]
LIBRARIES = {"kernels": {"numpy", "numba", "llvmlite"}, "engine": {"numpy", "scipy"}}
HOST_TYPES = re.compile(r"DataFrame|LazyFrame|Table\b|Relation|Library|sparkSession|lazyframe")
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def imported_by(module):
    for node in ast.walk(ast.parse((PACKAGE / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "Imports are absolute."
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_a_module_imports_only_from_its_layer_and_below(module):
    layer = module.with_suffix("").parts[0]
    for name in imported_by(module):
        library, *parts = name.split(".")
        if library == "robustframe":
            target = parts[0] if parts and parts[0] in LAYERS else "__init__"
            assert LAYERS.index(target) <= LAYERS.index(layer), name
        elif layer in LIBRARIES and library not in sys.stdlib_module_names:
            assert library in LIBRARIES[layer], name


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions count too. A package's own __init__ is only its front door."""
    paths = {
        ".".join(("robustframe", *module.with_suffix("").parts)).removesuffix(".__init__"): module
        for module in MODULES
    }

    def module_of(name):
        return name if name in paths else name.rpartition(".")[0]

    graph = {
        name: {module_of(each) for each in imported_by(path)} & paths.keys() for name, path in paths.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(paths)


@pytest.mark.parametrize("module", [module for module in MODULES if module.parts[0] != "hosts"], ids=str)
def test_only_the_hosts_ask_which_host_a_frame_has(module):
    for node in ast.walk(ast.parse((PACKAGE / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "hasattr", "issubclass"):
            assert not HOST_TYPES.search(ast.unparse(node.args[1])), ast.unparse(node)


def test_no_two_public_classes_share_a_name():
    trees = (ast.parse((PACKAGE / module).read_text(encoding="utf-8")) for module in MODULES)
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


def test_importing_the_package_loads_nothing_optional_or_slow():
    loaded = subprocess.check_output([sys.executable, "-c", "import sys, robustframe; print(*sys.modules)"])
    unwanted = {"duckdb", "formulaic", "jinja2", "matplotlib", "numba", "pandera", "pyspark", "rich", "typer"}
    assert not {*unwanted, "scipy.optimize", "scipy.stats"} & set(loaded.decode().split())


def test_the_tables_of_options_methods_and_columns_agree():
    fields = {field.name for field in dataclasses.fields(options.Options)}
    assert fields == {"y", "x", *options.Keywords.__annotations__}
    assert set(methods.METHODS) == set(options.METHODS)
    assert set(options.ALL_COLUMNS) - set(dir(FittedScores)) == {"rank"}  # It needs the whole table.


@pytest.mark.parametrize("field", dataclasses.fields(options.Options), ids=lambda field: field.name)
def test_the_help_of_audit_explains_every_option(field):
    assert re.search(rf"^{field.name}\b.*\n    \w+ \w+", rf.audit.__doc__, re.M)
