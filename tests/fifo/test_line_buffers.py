"""Line buffers shrink with the FIFOs, as far as the frame rate allows."""

import numpy as np
import pytest

from leeboard.hardware.design import read_design
from leeboard.hardware.layers import spec_of
from leeboard.hardware.sizing import sizer
from leeboard.hardware.sizing.certify import certify
from leeboard.hardware.sizing.network import read_network
from leeboard.hardware.sizing.simulator import best_pace, find_pace, simulate
from leeboard.hardware.sizing.tables import Tables
from leeboard.hardware.sizing.verifier import verify
from leeboard.support.errors import LeeboardError
from tests.fifo.networks import Builder, Image, edited, random_network, sized, with_fifos
from tests.fifo.reference import measured_period
from tests.layers import design_of, model_of, random_layer


def slow_then_window():
    """The first layer takes 16 cycles a pixel, and the window after it could do with 9."""
    net = Builder(0)
    x = net.dense(Image(None, 8, 8, 4), 4, simd=1, pe=1)
    net.dense(net.windows(x, (3, 3), 1, 4, 0), 2, simd=4, pe=2)
    return model_of(net.layers)


def buffers(model):
    return [spec for spec in map(spec_of, read_design(model).layers) if spec.schedule().room]


def test_a_window_with_time_to_spare_keeps_only_its_span():
    (before,), (plan, model) = buffers(slow_then_window()), sized(slow_then_window())
    (after,) = buffers(model)
    assert before.buffer_words() > 30 > after.buffer_words() == 2 * 8 + 3
    assert measured_period(read_design(model)) == plan.best.period == 8 * 8 * 16


def test_the_slowest_layer_keeps_the_ring_with_which_it_never_idles():
    net = Builder(0)
    net.windows(Image(None, 6, 6, 2), (3, 3), 1, 1, 0)
    model = model_of(net.layers)
    assert buffers(sized(model)[1])[0].buffer_words() == buffers(model)[0].buffer_words()


@pytest.mark.parametrize("seed", range(10))
def test_no_ring_can_lose_a_word(seed):
    plan, model = sized(random_network(seed))
    assert simulate(read_design(model)).cycles_per_frame == plan.best.period
    for spec in buffers(model):
        if spec.spare_words:
            smaller = edited(model, spec.layer.name, spare_words=spec.spare_words - 1)
            period = simulate(read_design(smaller)).cycles_per_frame
            assert period is None or period > plan.best.period
            assert verify(read_design(smaller), certify(plan, read_design(model)))


@pytest.mark.parametrize("kind", ["sliding_window", "upsample", "shuffle"])
def test_a_shifted_table_is_the_schedule_of_the_smaller_ring(kind):
    rng, tried = np.random.default_rng(0), 0
    for layer in (random_layer(kind, rng) for _ in range(40)):
        room, tables = spec_of(layer).schedule().room, Tables(read_network(design_of([layer])))
        for spare in {0, room.spare // 2} if room else ():
            pace = find_pace(tables.with_spares([spare]), (0, 0), best_pace(tables))
            design = design_of([layer.with_attrs(spare_words=spare)])
            assert pace.period == measured_period(design) is not None
            tried += pace.period > layer.op.cycles
    assert tried > 3


def test_a_large_design_keeps_a_reserve(monkeypatch):
    monkeypatch.setattr(sizer, "_LARGE_DESIGN", 0)
    (before,), (plan, model) = buffers(slow_then_window()), sized(slow_then_window())
    assert 0 < buffers(model)[0].spare_words <= before.schedule().room.spare // 2
    assert verify(read_design(model), certify(plan, read_design(model))) is None


def test_sizes_are_taken_off_again():
    _, model = sized(slow_then_window())
    assert [spec.spare_words for spec in buffers(with_fifos(model, {}))] == [None]


@pytest.mark.parametrize("words", [-1, 2.5, "many", 2**40])
def test_a_bad_size_is_refused(words):
    model = slow_then_window()
    with pytest.raises(LeeboardError, match="spare_words is"):
        buffers(edited(model, buffers(model)[0].layer.name, spare_words=words))
