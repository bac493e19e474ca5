import pytest

from tests.anatomy import sketch


@pytest.fixture(scope="session")
def chambers():
    return sketch.heart()


@pytest.fixture(params=["with chambers", "mask alone"])
def heart(request, chambers):
    return chambers if request.param == "with chambers" else None
