import functools

import pytest

import leeboard
from tests.board.support import forked_network


@pytest.fixture(scope="session")
def forked(tmp_path_factory):
    """For a board: the network with two inputs and two outputs, its samples and its results."""

    @functools.cache
    def build(board):
        model, samples = forked_network()
        settings = {"board": board, "generate_outputs": "pynq_driver", "target_fps": 3e5}
        built = leeboard.build(model, tmp_path_factory.mktemp("forked"), name="fork", **settings)
        return built, samples, built.run(samples)

    return build
