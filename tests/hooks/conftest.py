import json
import sys
from types import SimpleNamespace

import pytest

from leeboard.cli.main import main


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Suppressions are read from the nearest pyproject.toml, which must not be this project's."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def leeboard(monkeypatch, capfd):
    """Runs the command line in this process."""

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["leeboard", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capfd.readouterr()
        document = json.loads(out) if "json" in arguments else None
        return SimpleNamespace(status=stopped.value.code, out=out, err=err, json=document)

    return run
