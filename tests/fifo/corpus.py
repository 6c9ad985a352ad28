"""The corpus's models as designs that are ready for sizing."""

import subprocess
import sys

from leeboard.graph.bridges import freeze
from leeboard.support.files import write_json
from tests.fifo.networks import wired

LAST_STEP = "step_minimize_bit_width"
# The folding files that FINN's examples use.
FOLDINGS = {
    "tfc_w1a1": "bnn-pynq/tfc-w1a1",
    "tfc_w1a2": "bnn-pynq/tfc-w1a2",
    "tfc_w2a2": "bnn-pynq/tfc-w2a2",
    "kws_w3a3": "kws/kws",
    "cnv_w1a1": "bnn-pynq/cnv-w1a1",
    "cnv_w2a2": "bnn-pynq/cnv-w2a2",
    "mobilenet_v1_w4a4": "mobilenet-v1/ZCU104",
}


def folded(corpus, name, with_file, folder):
    """Builds up to the last step that changes the timing, and returns that checkpoint's path."""
    write_json(folder / "config.json", {"check_passes": False, "stop_step": LAST_STEP})
    command = [sys.executable, "-m", "leeboard", "build", corpus / "models" / f"{name}.onnx"]
    command += ["-o", folder, "--verify", "none", "--config", folder / "config.json"]
    if with_file:
        command += ["--folding", corpus / "finn/folding" / f"{FOLDINGS[name]}_folding_config.json"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return folder / "intermediate_models" / f"{LAST_STEP}.onnx"


def load_wired(path):
    return wired(freeze(path))
