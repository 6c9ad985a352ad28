"""What the benchmarks share: the corpus, clocks and tables. FINN's interpreter imports it too."""

import os
from pathlib import Path

CORPUS = Path(os.environ.get("LEEBOARD_CORPUS", "../shared")).resolve()
FOLDING_FILES = {
    "tfc_w2a2": "bnn-pynq/tfc-w2a2",
    "kws_w3a3": "kws/kws",
    "cnv_w1a1": "bnn-pynq/cnv-w1a1",
    "cnv_w2a2": "bnn-pynq/cnv-w2a2",
    "mobilenet_v1_w4a4": "mobilenet-v1/ZCU104",
}


def model_file(name):
    return CORPUS / "models" / f"{name}.onnx"


def folding_file(name):
    return CORPUS / "finn" / "folding" / f"{FOLDING_FILES[name]}_folding_config.json"


def cpu_seconds():
    """Of this process and the children that it has waited for."""
    return sum(os.times()[:4])


def peak_megabytes():
    """`ru_maxrss` would not do: a process inherits it from the one that started it."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*columns):
    print_row(*columns)
    print("|---" * len(columns) + "|")
