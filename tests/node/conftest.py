import pytest

from tests import peers
from tests.node.harness import Case


@pytest.fixture
def case(tmp_path):
    return Case(tmp_path)


@pytest.fixture(scope="module")
def pacs(tmp_path_factory):
    with peers.storescp(tmp_path_factory.mktemp("pacs")) as peer:
        yield peer
