import itertools

import numpy as np
import pytest

from leeboard.passes.folding.elimination import Factor, minimise


def random_factors(rng, count):
    sizes = rng.integers(1, 4, count)
    pairs = [pair for pair in itertools.combinations(range(count), 2) if rng.random() < 0.5]
    scopes = [*((variable,) for variable in range(count)), *pairs]
    return sizes, [Factor(scope, rng.random(sizes[list(scope)])) for scope in scopes]


def total(factors, values):
    return sum(each.table[tuple(values[v] for v in each.variables)] for each in factors)


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_exhaustive_search_on_any_graph(seed):
    sizes, factors = random_factors(np.random.default_rng(seed), 6)
    best = min(total(factors, values) for values in itertools.product(*map(range, sizes)))
    assert total(factors, minimise(factors)) == pytest.approx(best)


def test_a_graph_too_dense_for_its_tables_still_gets_a_legal_answer():
    alike = np.where(np.eye(3), 0, np.inf)
    factors = [Factor(pair, alike) for pair in itertools.combinations(range(6), 2)]
    factors += [Factor((variable,), np.array([2.0, 1, 3])) for variable in range(6)]
    assert minimise(factors, largest_table=27) == dict.fromkeys(range(6), 1)
