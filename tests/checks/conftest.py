import pytest

from tests.engines import ENGINES


@pytest.fixture(params=[name for name in ENGINES if name not in ("sql", "spark")])
def hosted(request):
    """What turns a plain pandas frame into each kind of table that `check` takes. Spark has its own tests."""
    return ENGINES[request.param].frame
