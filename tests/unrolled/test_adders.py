"""The search for shared adders."""

from itertools import pairwise

import numpy as np
import pytest

from leeboard.hardware.unrolled import adders
from leeboard.hardware.unrolled.adders import adder_network, least_depth, signed_digits


def digits(matrix):
    return [sum(len(list(signed_digits(int(each)))) for each in column) for column in matrix.T]


def built(matrix, extra_depth=0):
    """The network, with the matrix that it multiplies by and its depth."""
    network = adder_network(matrix.tolist(), 4, least_depth(max(digits(matrix))) + extra_depth)
    values, depths = list(np.eye(len(matrix), dtype=np.int64)), [0] * len(matrix)
    for low, high, shift, sign in network.adders:
        values.append(values[low] + sign * (values[high] << shift))
        depths.append(max(depths[low], depths[high]) + 1)
    zeros = np.zeros(len(matrix), np.int64)
    columns = [t.sign * values[t.node] << t.shift if t else zeros for t in network.outputs]
    return network, np.stack(columns, axis=1), max(depths)


def test_signed_digits_add_up_and_are_never_neighbours():
    for number in range(-600, 600):
        found = list(signed_digits(number))
        assert sum(sign << place for place, sign in found) == number
        assert all(b[0] - a[0] > 1 for a, b in pairwise(found))


@pytest.mark.parametrize("seed", range(60))
def test_it_is_exact_within_its_depth(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(adders, "_COMPARISONS", 10 ** (seed % 3 * 4))
    most, shape = 2 ** rng.integers(0, 13), rng.integers(1, 24, 2)
    matrix = rng.integers(-most, most + 1, shape) * (rng.random(shape) < rng.choice([0.1, 0.6, 1]))
    network, found, depth = built(matrix, seed % 2)
    np.testing.assert_array_equal(found, matrix)
    assert depth <= least_depth(max(digits(matrix))) + seed % 2
    assert len(network.adders) <= sum(max(count - 1, 0) for count in digits(matrix))


def test_zeros_and_powers_of_two_take_no_adder():
    assert built(np.array([[0, 4, 0], [0, 0, -1]]))[0].adders == ()


def test_columns_that_are_alike_are_added_up_once():
    column = np.array([[1], [2], [-1], [1], [2], [1], [-1], [1]])
    assert len(built(column * [1, -1, 2, 1], 1)[0].adders) == 7


def test_a_dense_matrix_shares_a_third_of_its_adders():
    matrix = np.random.default_rng(0).integers(-31, 32, (16, 16))
    assert len(built(matrix)[0].adders) < 2 / 3 * sum(digits(matrix))
