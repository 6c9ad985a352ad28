"""What fuzzing the readers has found, and a short seeded run of the same kind."""

import random

import pytest

from leeboard import LeeboardError
from tests.fuzz.readers import READERS, read_config, read_model, seeds, try_reader


@pytest.mark.parametrize("name", [b"TopK", b"qonnx.custom", b"UINT4", b"x0", b"signed"])
def test_a_name_that_is_not_utf8(name, tmp_path):
    (model,) = seeds("model")
    assert name in model
    with pytest.raises(LeeboardError, match="not UTF-8"):
        read_model(model.replace(name, b"\xff" + name[1:]), tmp_path)


def test_a_path_in_the_home_of_nobody(tmp_path):
    from leeboard.build_steps.config import make_config

    read_config(b"\2verify_input_npy: ~no-such-user/x", tmp_path)
    config, _ = make_config(tmp_path / "config.yaml", {})
    assert config.verify_input_npy == tmp_path / "~no-such-user/x"


@pytest.mark.parametrize("kind", READERS)
def test_damaged_files_are_read_or_refused(kind, tmp_path):
    generator, originals, refused = random.Random(0), seeds(kind), 0
    for _ in range(400):
        data = bytearray(generator.choice(originals))
        for _ in range(generator.randint(1, 3)):
            data[generator.randrange(len(data))] = generator.randrange(256)
        refused += not try_reader(kind, bytes(data), tmp_path)
    assert 0 < refused < 400
