"""The least sum of cost tables over discrete variables, by eliminating one variable at a time.

On a chain this is the Viterbi algorithm. It stays exact through forks and joins for as long as
the tables stay small, which they do for nested residual blocks.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

Table = npt.NDArray[np.float64]
_LARGEST_TABLE = 1 << 20


@dataclass(frozen=True, eq=False)
class Factor:
    """A cost for each combination of values: one axis a variable, and the variables rise."""

    variables: tuple[int, ...]
    table: Table


def minimise(factors: Iterable[Factor], largest_table: int = _LARGEST_TABLE) -> dict[int, int]:
    """The index of each variable's value.

    A variable whose table would outgrow `largest_table` is settled by its own factors alone.
    """
    graph = _Graph(factors)
    queue = sorted((graph.table_size(variable), variable) for variable in graph.sizes)
    decisions: list[tuple[int, tuple[int, ...], npt.NDArray[np.intp]]] = []
    while queue:
        size, variable = heapq.heappop(queue)
        if variable not in graph.around or size != graph.table_size(variable):
            continue
        others = tuple(other for other in graph.scope(variable) if other != variable)
        if size <= largest_table:
            decisions.append((variable, others, graph.eliminate(variable)))
        else:
            decisions.append((variable, (), np.array(graph.settle(variable))))
        for other in others:
            heapq.heappush(queue, (graph.table_size(other), other))
    values: dict[int, int] = {}
    for variable, others, best in reversed(decisions):
        values[variable] = int(best[tuple(values[other] for other in others)])
    return values


class _Graph:
    def __init__(self, factors: Iterable[Factor]) -> None:
        self.sizes: dict[int, int] = {}
        self.around: dict[int, list[Factor]] = defaultdict(list)
        for factor in factors:
            self.sizes.update(zip(factor.variables, factor.table.shape))
            self._add(factor)

    def scope(self, variable: int) -> list[int]:
        return sorted({other for factor in self.around[variable] for other in factor.variables})

    def table_size(self, variable: int) -> int:
        return math.prod(self.sizes[other] for other in self.scope(variable))

    def eliminate(self, variable: int) -> npt.NDArray[np.intp]:
        """Its best value for each combination of its neighbours' values."""
        scope = self.scope(variable)
        total = np.zeros([self.sizes[other] for other in scope])
        for factor in self._take(variable):
            total += factor.table.reshape(
                [self.sizes[other] if other in factor.variables else 1 for other in scope]
            )
        axis = scope.index(variable)
        self._add(Factor((*scope[:axis], *scope[axis + 1 :]), total.min(axis)))
        return np.asarray(total.argmin(axis))

    def settle(self, variable: int) -> int:
        """The value that is best if every neighbour then obliges."""
        factors = [(factor, factor.variables.index(variable)) for factor in self._take(variable)]
        costs = [
            np.moveaxis(factor.table, axis, 0).reshape(self.sizes[variable], -1).min(1)
            for factor, axis in factors
        ]
        best = int(np.sum(costs, axis=0).argmin())
        for factor, axis in factors:
            others = tuple(other for other in factor.variables if other != variable)
            self._add(Factor(others, np.asarray(factor.table.take(best, axis))))
        return best

    def _add(self, factor: Factor) -> None:
        for variable in factor.variables:
            self.around[variable].append(factor)

    def _take(self, variable: int) -> list[Factor]:
        factors = self.around.pop(variable)
        for factor in factors:
            for other in factor.variables:
                if other != variable:
                    self.around[other].remove(factor)
        return factors
