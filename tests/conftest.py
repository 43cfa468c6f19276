import pytest

from tests.engines import ENGINES, FEATURES


def pytest_configure(config):
    config.addinivalue_line("markers", f"needs(*features): skip engines that lack any of {list(FEATURES)}")
    config.addinivalue_line("markers", "cold: compiles the kernels from an empty cache")


@pytest.fixture(params=ENGINES)
def engine(request):
    """Each host in turn, but for those that lack what the test is marked to need."""
    host = ENGINES[request.param]
    for mark in request.node.iter_markers("needs"):
        for feature in mark.args:
            meaning = FEATURES[feature]
            if feature in host.lacks:
                pytest.skip(f"{host.name} does not have {meaning}")
    return host
