"""Small files that stand for huge things are refused quickly, under a cap on memory and time."""

import resource
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

from leeboard import LeeboardError, check
from leeboard.graph.io import load_proto
from leeboard.support.documents import read_document
from tests.build.networks import Net
from tests.build.support import DIGITS, build, leeboard


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60,) * 2)

    command = [sys.executable, "-m", "leeboard", *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert "Traceback" not in ended.stderr
    return ended


def saved(net, output, folder):
    """With no shapes but the input's, which the builder would get wrong here."""
    model = net.model(output)
    del model.graph.value_info[:]
    model.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize(
    ("size", "pad", "flags", "cause"),
    [
        (4, 10**6, (), "the output of Conv_n1 is float32[1, 2, 2000004, 2000004]"),
        (9000, 0, (), "build this one with --verify none"),
        (16000, 0, ("--verify", "none"), "too many to size its FIFOs"),
    ],
)
def test_huge_frames(size, pad, flags, cause, tmp_path):
    net = Net()
    image = net.input((1, 2, size, size), "UINT4")
    output = net.op("Conv", image, net.weights((2, 2, 1, 1), 0), pads=[pad] * 4)
    ended = capped("build", saved(net, output, tmp_path), "-o", tmp_path / "out", *flags)
    assert (ended.returncode, cause in ended.stderr) == (2, True), ended.stderr


def test_folding_stops_before_the_constants_outgrow_the_memory(tmp_path):
    net = Net()
    value = net.input((1,))
    for count in (2**40, *[2**24] * 100, 3):
        value = net.op("Add", value, net.op("ConstantOfShape", net.const([count], np.int64)))
        value = net.op("ReduceMax", value)
    ended = capped("opt", saved(net, value, tmp_path), "-p", "tidy", "-o", tmp_path / "tidy.onnx")
    assert ended.returncode == 0
    graph = onnx.load(tmp_path / "tidy.onnx").graph
    sizes = [int(np.prod(each.dims)) for each in graph.initializer]
    assert (sizes.count(2**24), sizes.count(3)) == (3, 1)


def nested(depth):
    net = Net()
    model = net.model(net.dense(net.input((1, 4), "UINT4"), 4))
    graph = model.graph
    graph.initializer.append(helper.make_tensor("flag", onnx.TensorProto.BOOL, [], [True]))
    for level in range(depth):
        ends = [helper.make_tensor_value_info(f"{side}{level}", 1, [1, 4]) for side in "oe"]
        copy = helper.make_node("Identity", ["x0"], [ends[1].name])
        graph.output.append(ends[0])
        node = graph.node.add(op_type="If", input=["flag"], output=[ends[0].name])
        other = helper.make_graph([copy], "else", [], ends[1:])
        node.attribute.append(helper.make_attribute("else_branch", other))
        graph = node.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        graph.name = "then"
    graph.node.append(helper.make_node("Identity", ["x0"], ["z"]))
    graph.output.append(helper.make_tensor_value_info("z", 1, [1, 4]))
    return model.SerializeToString()


@pytest.mark.parametrize(("depth", "status"), [(31, 0), (32, 2), (400, 2)])
def test_nested_subgraphs(depth, status, tmp_path):
    (tmp_path / "model.onnx").write_bytes(nested(depth))
    outcome = leeboard("opt", tmp_path / "model.onnx", "-p", "tidy", "-o", tmp_path / "tidy.onnx")
    assert (outcome.status, "more than 31 deep" in outcome.err) == (status, bool(status))


ALIASES = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
MERGES = "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(12))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("aliases.yaml", f"a0: &a0 [1]\n{ALIASES}"),
        ("ring.yaml", "topk: &a [*a]"),
        ("deep.json", '{"topk":' + "[" * 40 + "]" * 40 + "}"),
        ("deeper.json", '{"topk":' + "[" * 100_000),
        ("deep.toml", "topk = " + "[" * 10_000),
    ],
    ids=lambda value: value[:12],
)
def test_documents_that_nest_or_repeat_without_end(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(LeeboardError, match="nests more than 32 levels deep"):
        read_document(tmp_path / name, "build config")


def test_yaml_merges_do_not_multiply(tmp_path):
    (tmp_path / "a.yaml").write_text(f"a0: &a0 {{k: 1, m: 1}}\n{MERGES}b: {{<<: *a12, k: 2}}")
    assert read_document(tmp_path / "a.yaml", "build config").data["b"] == {"k": 2, "m": 1}


def test_files_without_end_or_of_many_gigabytes(tmp_path):
    assert "is a device" in build("/dev/zero", tmp_path).err
    assert "is a device" in build(DIGITS, tmp_path, "--config", "/dev/zero").err
    with (tmp_path / "huge.onnx").open("wb") as file:
        file.truncate(3 << 30)
    assert "3,221,225,472 bytes" in build(tmp_path / "huge.onnx", tmp_path).err


def with_external(folder, location, elements):
    model = onnx.load(DIGITS)
    tensor = model.graph.initializer.add(name="spare", data_type=1, dims=[elements])
    tensor.data_location = tensor.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    with (folder / location).open("wb") as file:
        file.truncate(4 * elements)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_three_gigabytes_are_checked_but_not_edited(tmp_path):
    model = with_external(tmp_path, "weights.bin", 3 << 28)
    assert [each for each in check(model) if each.severity != "note"] == []
    outcome = leeboard("opt", model, "-p", "tidy", "-o", tmp_path / "tidy.onnx")
    assert (outcome.status, "over 2 GB" in outcome.err) == (2, True)


def test_external_data_behind_a_linked_folder(tmp_path):
    for name in ("model", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "model/data").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(LeeboardError, match="leaves the model's folder"):
        load_proto(with_external(tmp_path / "model", "data/weights.bin", 4))


def test_running_out_of_memory(tmp_path, monkeypatch):
    def hungry(*_):
        return np.zeros(2**60, np.uint8)

    monkeypatch.setattr("leeboard.hardware.hls.layer_sources", hungry)
    outcome = build(DIGITS, tmp_path)
    assert (outcome.status, "out of memory" in outcome.err) == (2, True)
