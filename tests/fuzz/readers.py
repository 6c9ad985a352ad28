"""Coverage-guided fuzzing of the readers. Anything but a `LeeboardError` is a bug.

    pip install atheris
    python -m tests.fuzz.readers model|config|folding [-max_total_time=60]

Add what it finds to test_readers.py.
"""

import logging
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

SEEDS = {
    "config": [
        b'\0topk = 1\nverify = ["cppsim"]\nfolding_config_file = "f"\n[fifo_depths]\na = 2\n',
        b'\1{"target_fps": 5e3, "steps": ["a"], "resource_budget": {"LUT": 9}}',
        b"\2topk: 1\nextra_passes: {step: [a, b]}\nverify_input_npy: ~/x\n",
    ],
    "folding": [
        b'{"Defaults": {"PE": [2, ["MVAU_hls"]]}, "MVAU_hls_0": {"PE": 4, "ram_style": "block"}}'
    ],
}


def read_model(data, folder):
    from leeboard import check
    from leeboard.graph.bridges import as_ir

    path = folder / "model.onnx"
    path.write_bytes(data)
    check(path)
    as_ir(path)


def read_config(data, folder):
    from leeboard.build_steps.config import make_config

    path = folder / f"config.{('toml', 'json', 'yaml')[sum(data[:1]) % 3]}"
    path.write_bytes(data[1:])
    make_config(path, {})


def read_folding(data, folder):
    from leeboard.passes.folding import read_folding_file

    (folder / "folding.json").write_bytes(data)
    read_folding_file(folder / "folding.json")


READERS = {"model": read_model, "config": read_config, "folding": read_folding}


def seeds(kind):
    if kind != "model":
        return SEEDS[kind]
    from tests.build.networks import Net

    net = Net()
    hidden = net.quant(net.dense(net.input((1, 2), "UINT4"), 2), 3, 0.5)
    return [net.model(net.top_k(hidden, 1)).SerializeToString()]


def try_reader(kind, data, folder):
    """False if the reader refused the data."""
    from leeboard import LeeboardError

    with suppress(LeeboardError):
        READERS[kind](data, folder)
        return True
    return False


def main():
    import atheris

    logging.disable(logging.WARNING)
    kind, *options = sys.argv[1:]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "corpus").mkdir()
        with atheris.instrument_imports(include=["leeboard"], enable_loader_override=False):
            for number, seed in enumerate(seeds(kind)):
                (folder / "corpus" / str(number)).write_bytes(seed)
                try_reader(kind, seed, folder)
        atheris.Setup(
            [sys.argv[0], str(folder / "corpus"), *options],
            lambda data: try_reader(kind, data, folder),
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
