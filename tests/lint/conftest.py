import sys

import pytest

from tests.lint.scratch import Scratch


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """An empty git repository, as the current folder."""
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return Scratch(root)
