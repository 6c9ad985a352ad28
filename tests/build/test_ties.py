"""A rounding tie is counted, and a fault is not mistaken for one."""

from dataclasses import replace

import numpy as np

from leeboard.build_steps.verify.agreement import TieChecker
from leeboard.graph.constant import Constant
from leeboard.passes import PassManager, streamline, tidy
from tests.build.networks import Net


def streamlined(model):
    passes = PassManager(model)
    passes.run(*tidy.PIPELINE)
    reference = passes.model
    passes.run(*streamline.PIPELINE)
    return reference, passes.model


def summing_network(step):
    """Three inputs on a grid of `step` are summed, and rounded to a grid twice as coarse."""
    net = Net()
    real = net.op("Mul", net.input((1, 3), "UINT4"), step)
    total = net.op("MatMul", real, np.ones((3, 1)), shape=(1, 1))
    return streamlined(net.model(net.quant(total, 6, np.float32(step) * 2, signed=False)))


def outcomes(reference, compiled):
    checker = TieChecker(reference, compiled)
    feeds = np.random.default_rng(0).integers(0, 16, (150, 1, 3)).astype(np.float32)
    return [checker.compare({"x0": feed}) for feed in feeds]


def with_thresholds_moved(model, by):
    (node,) = [node for node in model.graph.nodes if node.op_type == "MultiThreshold"]
    constants = dict(model.graph.constants)
    constants[node.inputs[1]] = Constant(constants[node.inputs[1]].array + by)
    return replace(model, graph=replace(model.graph, initializers=tuple(constants.items())))


def test_ties_in_inexact_arithmetic_are_counted_and_are_no_fault():
    results = outcomes(*summing_network(0.1))
    assert not any(each.faults for each in results)
    assert sum(bool(each.ties) for each in results) > 0


def test_exact_arithmetic_has_no_ties():
    assert not any(each.faults or each.ties for each in outcomes(*summing_network(0.25)))


def test_rounding_halves_up_is_a_fault_where_arithmetic_is_exact():
    reference, compiled = summing_network(0.25)
    # Every other threshold is one above its tie; moving those down rounds halves up, not to even.
    wrong = with_thresholds_moved(
        compiled, -(np.arange(compiled_steps(compiled)) % 2 == 0).astype("f")
    )
    results = outcomes(reference, wrong)
    assert any(each.faults for each in results)
    assert not any(each.ties for each in results)


def test_thresholds_off_by_one_are_a_fault_in_inexact_arithmetic_too():
    reference, compiled = summing_network(0.1)
    faults = [
        f for each in outcomes(reference, with_thresholds_moved(compiled, 1)) for f in each.faults
    ]
    assert faults
    assert all(fault.actual == fault.expected - 1 for fault in faults)


def compiled_steps(model):
    return max(constant.shape[-1] for constant in model.graph.constants.values() if constant.shape)
