import pytest

from support.cases import check
from support.random_graphs import random_case


@pytest.mark.parametrize("seed", range(150))
def test_random_graph_agrees_with_litert(seed):
    check(random_case(seed))
