import re
from pathlib import Path

import pytest

from leeboard import LeeboardError
from leeboard.build_steps.config import FINN_ONLY, BuildConfig, make_config

TEXTS = {
    "toml": 'target_fps = 5000\ntopk = {k}\nverify = ["cppsim"]\nfolding_config_file = "f.json"\n',
    "yaml": "target_fps: 5000\ntopk: {k}\nverify: cppsim\nfolding_config_file: f.json\n",
    "json": '{{"target_fps": 5e3,\n"topk": {k}, "verify": ["cppsim"],'
    '"folding_config_file": "f.json"}}',
}


def read(folder, text, suffix="toml", encoding="utf-8", **flags):
    path = folder / f"build.{suffix}"
    path.write_bytes(text.encode(encoding))
    return make_config(path, flags)


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("eight", ["8", "8.0", '"8"'])
def test_files_as_people_save_them(suffix, encoding, eight, tmp_path):
    text = TEXTS[suffix].format(k=eight).replace("\n", "\r\n")
    config, _ = read(tmp_path, text, suffix, encoding)
    assert (config.target_fps, config.topk, config.verify) == (5000, 8, ("cppsim",))
    assert config.folding_config_file == tmp_path / "f.json"


def test_flags_win_over_the_file(tmp_path):
    config, _ = read(tmp_path, "topk = 2\ntarget_fps = 9", topk=3, target_fps=None)
    assert (config.topk, config.target_fps) == (3, 9)


@pytest.mark.parametrize(
    ("text", "suffix", "message"),
    [
        ("topk = 1\ntarget_fsp = 5", "toml", r"build.toml:2: 'target_fsp'.*\n.*'target_fps'"),
        ("\ntopk: 2.5", "yaml", r"build.yaml:2: topk cannot be 2.5"),
        ("topk = true", "toml", "whole number"),
        ('{"topk": 1,\n"topk": 2}', "json", "build.json:2: 'topk' is given twice"),
        ('{"topk": 1,,}', "json", "line 1 column"),
        ("- 1\n- 2", "yaml", "not a table"),
        ("format_version = 2", "toml", "upgrade Leeboard"),
        ("input_scale = 0.5", "toml", "without its datatype"),
        ("  \n", "toml", "is empty"),
    ],
)
def test_what_is_wrong_is_named_with_its_line(text, suffix, message, tmp_path):
    with pytest.raises(LeeboardError, match=message):
        read(tmp_path, text, suffix)


def test_every_key_of_finns_is_honoured_or_named(corpus, tmp_path):
    import json

    keys = json.loads((corpus / "finn" / "build_config_keys.json").read_text())["keys"]
    assert set(keys) <= set(BuildConfig.model_fields) | FINN_ONLY
    _, (note,) = read(tmp_path, "mvau_wwidth_max = 36\nsplit_large_fifos = true")
    assert "mvau_wwidth_max, split_large_fifos" in note.message


def test_a_config_that_finn_saved_names_samples_that_are_absent(tmp_path):
    text = 'verify_input_npy = "input.npy"\nverify_expected_output_npy = "expected_output.npy"\n'
    assert read(tmp_path, text)[0].files == {}
    assert len(read(tmp_path, f'{text}verify_steps = ["initial_python"]')[0].files) == 2


def test_every_setting_is_documented():
    documented = set(re.findall(r"`(\w+)`", Path("docs/config.md").read_text()))
    assert set(BuildConfig.model_fields) <= documented
