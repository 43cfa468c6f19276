import os
import shutil

import pytest

from tests.engines import ENGINES, FEATURES


def pytest_configure(config):
    config.addinivalue_line("markers", f"needs(*features): skip engines that lack any of {list(FEATURES)}")
    config.addinivalue_line("markers", "cold: compiles the kernels from an empty cache")
    config.addinivalue_line("markers", "on_spark: run on Spark too, where an audit takes a second or two")


def pytest_generate_tests(metafunc):
    if "engine" in metafunc.fixturenames:
        wanted = metafunc.definition.get_closest_marker("on_spark")
        metafunc.parametrize("engine", [name for name in ENGINES if wanted or name != "spark"], indirect=True)


@pytest.fixture
def spark():
    """The one Spark session of the tests."""
    pytest.importorskip("pyspark")
    if not shutil.which("java", path=f"{home}/bin" if (home := os.environ.get("JAVA_HOME")) else None):
        pytest.skip("Spark needs Java, and there is none under JAVA_HOME or, without that, on PATH")
    return ENGINES["spark"].session


@pytest.fixture
def engine(request):
    """Each host in turn, but for those that lack what the test is marked to need."""
    host = ENGINES[request.param]
    for mark in request.node.iter_markers("needs"):
        for feature in mark.args:
            meaning = FEATURES[feature]
            if feature in host.lacks:
                pytest.skip(f"{host.name} does not have {meaning}")
    if host.name == "spark":
        request.getfixturevalue("spark")
    return host
