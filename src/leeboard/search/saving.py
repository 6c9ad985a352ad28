"""Saving a fault: its graphs, the command that replays it, and a regression test."""

import re
import textwrap
from dataclasses import replace
from pathlib import Path

import onnx
import xxhash

from leeboard.artifacts.reproducer import save_reproducer
from leeboard.graph.bridges import freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.likeness import fingerprint
from leeboard.graph.text import model_text
from leeboard.invariants.examples import parse_model
from leeboard.search.report import Fault, Tested
from leeboard.support.errors import LeeboardError
from leeboard.support.files import write_file

_LONGEST_TEXT = 6000
_LONGEST_NAME = 80
_TEST = """\
from leeboard.testing import check_pass


def test_{name}():
    {comment}
    model = {model}
    check_pass({arguments}, models=[model], examples=0)
"""


def save_fault(tested: Tested, fault: Fault, parent: Path) -> Fault:
    """Write a folder under `parent`; return the fault with that folder as its `reproducer`.

    A folder that cannot be written must not hide the fault, so that is told as one of its effects.
    """
    if fault.before is None:
        return fault
    text = model_text(fault.before, brief=True)
    digest = xxhash.xxh32(f"{tested.spec} {fault.finding.message} {text}".encode()).hexdigest()
    folder = parent / f"{_word(tested.name)}-{fault.finding.rule}-{digest}"
    ends = fault.before, fault.after
    try:
        (finding,) = save_reproducer(
            folder, [fault.finding], *ends, tested.contract, pass_spec=tested.spec, execute=True
        )
        saved = replace(fault, finding=finding)
        write_file(folder / "graph.txt", f"{saved}\n")
        write_file(folder / "regression.py", regression_test(tested, saved))
    except LeeboardError as error:
        effects = (*fault.finding.effects, f"no reproducer was saved: {error.cause}")
        return replace(fault, finding=replace(fault.finding, effects=effects))
    return saved


def regression_test(tested: Tested, fault: Fault) -> str:
    """The source of a test that fails until the fault is mended."""
    assert fault.before is not None
    finding, text = fault.finding, _faithful_text(fault.before)
    if text is None:
        model = repr(str(Path(finding.reproducer or "") / "before.onnx"))
    else:
        model = f'"""\n{textwrap.indent(text, "    ")}    """'
    arguments = [repr(tested.spec)]
    if tested.contract.words:
        arguments.append(f"allow={sorted(tested.contract.words)}")
    if finding.rule == "not-idempotent":
        arguments.append("idempotent=True")
    comment = textwrap.wrap(" ".join(finding.message.split()), 92)
    return _TEST.format(
        name=_word(f"{tested.name}_{finding.rule}"),
        comment="\n    ".join(f"# {line}" for line in comment),
        model=model,
        arguments=", ".join(arguments),
    )


def model_from_text(text: str) -> FrozenModel:
    """The text syntax of older onnx releases has no node names, so nodes are named by place."""
    model = parse_model(text)
    for index, node in enumerate(model.graph.node):
        node.name = node.name or f"n{index}"
    return freeze(model)


def _faithful_text(model: FrozenModel) -> str | None:
    """None if the text is too long to paste, or would not give the same model back."""
    if sum(constant.size for _, constant in model.graph.initializers) > _LONGEST_TEXT:
        return None
    text = model_text(model)
    if len(text) > _LONGEST_TEXT or re.search(r'\\|"""', text):
        return None
    try:
        parsed = model_from_text(text)
    except onnx.parser.ParseError:
        return None
    same = fingerprint(parsed, names=False) == fingerprint(model, names=False)
    return text if same and all(node.name for node in model.graph.nodes) else None


def _word(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text)
    return re.sub(r"\W+", "_", spaced, flags=re.ASCII).lower()[:_LONGEST_NAME]
