"""Apart from the other tests of build folders, as `build` needs `leeboard[all]`."""

from pathlib import Path


def test_our_own_build_passes_under_the_same_contracts(leeboard, corpus):
    Path("config.json").write_text('{"input_datatype": "UINT8", "input_scale": 0.00390625}')
    options = "--config", "config.json", "--topk", "1", "--verify", "none"
    assert leeboard("build", corpus / "models" / "tfc_w2a2.onnx", "-o", "out", *options).status == 0
    result = leeboard("check", "out", "--execute", "--fail-on", "warning")
    assert result.status == 0, result.out
