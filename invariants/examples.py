"""Small models written in ONNX's text syntax, for the rules' pages and for tests."""

import re
import textwrap
from dataclasses import dataclass

import onnx

from leeboard.graph import annotations
from leeboard.ops.registry import HARDWARE_DOMAIN, QONNX_DOMAIN

_DOMAINS = {
    "qonnx": QONNX_DOMAIN,
    "channels_last": "qonnx.custom_op.channels_last",
    "finn": HARDWARE_DOMAIN,
}
_CUSTOM_OP = re.compile(rf"= ({'|'.join(_DOMAINS)})\.([A-Z]\w*)")
_NODE_NAME = re.compile(r"(?<=\s)\[(\w+)\] +(\w+)(?=[\w, ]*=)")
_ANNOTATION = re.compile(r"^\s*# (\S+): (.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    """A model, or with `before` a change, in the syntax of `parse_model`."""

    model: str
    before: str | None = None
    allow: str = ""


def parse_model(text: str) -> onnx.ModelProto:
    """ONNX's text syntax, with three short forms.

    The `<ir_version...>` header may be left out (opset 17, and every custom domain used).
    `qonnx.Quant` and `finn.MVAU_hls` stand for the full domains. A comment line such as
    `# x: INT4 NHWC` annotates a tensor with a datatype, a layout or both.
    """
    opsets = {"": 17}

    def expand(match: re.Match[str]) -> str:
        variant = re.search(r"_(hls|rtl)$", match[2])
        domain = _DOMAINS[match[1]] + (f".{variant[1]}" if variant else "")
        opsets[domain] = 1
        return f"= {domain}.{match[2]}"

    # Older releases of onnx cannot parse the names of nodes.
    names = {output: name for name, output in _NODE_NAME.findall(text)}
    body = _NODE_NAME.sub(r"\2", _ANNOTATION.sub("", textwrap.dedent(text)))
    body = _CUSTOM_OP.sub(expand, body).strip()
    imports = ", ".join(f'"{domain}": {version}' for domain, version in opsets.items())
    header = "" if body.startswith("<") else f"<ir_version: 8, opset_import: [{imports}]>\n"
    model = onnx.parser.parse_model(header + body)
    for node in model.graph.node:
        node.name = names.get(node.output[0], "")
    for tensor, words in _ANNOTATION.findall(text):
        entries = model.graph.quantization_annotation.add(tensor_name=tensor)
        for word in words.split():
            if re.fullmatch("[NCDHW]+", word):
                key, value = annotations.LAYOUT, annotations.format_layout(tuple(word))
            else:
                key, value = annotations.DATATYPE, word
            entries.quant_parameter_tensor_names.add(key=key, value=value)
    return model
