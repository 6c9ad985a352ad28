"""The corpus's models with the folding files that finn-examples has for them."""

from leeboard.build_steps.project import open_project
from leeboard.build_steps.runner import run_build
from leeboard.graph.bridges import freeze
from leeboard.hardware.design import read_design

# By file: its model, the top-k that FINN builds it with, and its cycles a frame.
FOLDING_FILES = {
    "bnn-pynq/tfc-w1a1": ("tfc_w1a1", 1, 64),
    "bnn-pynq/tfc-w1a2": ("tfc_w1a2", 1, 64),
    "bnn-pynq/tfc-w2a2": ("tfc_w2a2", 1, 64),
    # FINN takes 490: the file leaves out the input's quantiser, which FINN then does not fold.
    "kws/kws": ("kws_w3a3", 1, 392),
    "bnn-pynq/cnv-w1a1": ("cnv_w1a1", 1, 32_768),
    "bnn-pynq/cnv-w2a2": ("cnv_w2a2", 1, 115_200),
    "mobilenet-v1/ZCU104": ("mobilenet_v1_w4a4", None, 394_272),
    "mobilenet-v1/ZCU102": ("mobilenet_v1_w4a4", None, 394_272),
    "mobilenet-v1/U250": ("mobilenet_v1_w4a4", None, 110_889),
}


class Silent:
    def step_started(self, name, number, total):
        pass

    def step_ended(self, seconds, succeeded):
        pass

    def say(self, text):
        pass

    def bar(self, name):
        return None


def build(corpus, file, out, stop_step, **settings):
    """The build's findings."""
    model, topk, _ = FOLDING_FILES[file]
    folding = corpus / f"finn/folding/{file}_folding_config.json"
    settings |= {"topk": topk, "folding_config_file": folding, "stop_step": stop_step}
    settings |= {"verify": ["none"], "check_passes": False}
    project = open_project(corpus / f"models/{model}.onnx", None, settings)
    return run_build(project, out, Silent()).findings


def design_after(out, step):
    return read_design(freeze(out / f"intermediate_models/{step}.onnx"))
