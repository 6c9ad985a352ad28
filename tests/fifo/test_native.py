import subprocess
import sys

import numpy as np
import pytest

from leeboard.hardware.design import read_design
from leeboard.hardware.sizing import evaluation
from leeboard.hardware.sizing.certify import certify
from leeboard.hardware.sizing.native import NativeLoop
from tests.conftest import ROOT
from tests.fifo.networks import random_network, residual, sized

STOP = -7


def halve_until_stop(count, numbers, halves):
    """Uses each construct that compiles."""
    total = 0
    for n in range(1, count):
        if numbers[n] == STOP:
            break
        if numbers[n] < 0:
            halves[n] = -numbers[n] // 2
        elif numbers[n] >= 100:
            return -1
        while total <= numbers[n] * 3 - 1:
            total += 2
    return total


def with_a_float(number):
    return number * 0.5


def with_a_step(number):
    for _ in range(0, number, 2):
        number += 1
    return number


@pytest.mark.parametrize("numbers", [[0, -9, 5, -4, STOP, 100], [0, 3, 100], [0]])
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64])
def test_machine_code_does_what_python_does(numbers, dtype):
    expected, halves = [0] * len(numbers), np.zeros(len(numbers), dtype)
    arguments = (len(numbers), np.array(numbers, dtype), halves)
    result = NativeLoop(halve_until_stop, arguments)(*arguments)
    assert result == halve_until_stop(len(numbers), numbers, expected)
    assert halves.tolist() == expected


@pytest.mark.parametrize("loop", [with_a_float, with_a_step])
def test_other_python_is_refused(loop):
    with pytest.raises(SyntaxError, match="cannot compile"):
        NativeLoop(loop, (1,))


@pytest.mark.parametrize("seed", [2, 4])
def test_compiled_and_interpreted_loops_write_the_same_certificate(seed, monkeypatch):
    texts = set()
    for threshold in (0, float("inf")):
        monkeypatch.setattr(evaluation, "_WORTH_COMPILING", threshold)
        plan, model = sized(random_network(seed))
        texts.add(certify(plan, read_design(model)).to_text())
    assert len(texts) == 1


def test_without_llvm_a_large_design_is_interpreted_and_says_what_to_install():
    script = """
import sys
sys.modules["llvmlite"] = None
from tests.fifo.networks import crossing, residual, sized
print(sized(crossing())[0].pace.period)
print(sized(residual(size=(24, 24, 4)))[0].pace.period)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert run.stdout == f"16\n{sized(residual(size=(24, 24, 4)))[0].pace.period}\n"
    assert run.stderr.count("leeboard[all] installs it") == 1
