import shutil

import pytest
from click.testing import CliRunner

from leeboard.cli.main import cli
from tests.conftest import ROOT


def _build(root, *flags):
    model = str(ROOT / "examples/digits/model.onnx")
    arguments = ["build", model, "-o", str(root), "--verify", "none", *map(str, flags)]
    CliRunner().invoke(cli, arguments, catch_exceptions=False)
    return root


@pytest.fixture(scope="session")
def failed_build(tmp_path_factory):
    config = ROOT / "examples/founding_bug/leeboard.toml"
    return _build(tmp_path_factory.mktemp("failed"), "--config", config)


@pytest.fixture(scope="session")
def good_build(tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "leeboard.toml"
    config.write_text("[fifo_depths]\nStreamingFIFO_rtl_3 = 8\n")
    return _build(tmp_path_factory.mktemp("good"), "--config", config, "--fifo-tradeoff")


@pytest.fixture(scope="session")
def tab():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 1280, "height": 720})
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Opens a page. The test fails if the page logs anything, or asks for anything but itself."""
    path, noise = tmp_path / "report.html", []
    listeners = {
        "console": lambda message: noise.append(message.text),
        "pageerror": lambda error: noise.append(str(error)),
        "request": lambda request: request.url == path.as_uri() or noise.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(html):
        path.write_text(html, encoding="utf-8")
        tab.goto(path.as_uri())
        assert tab.get_attribute("body", "data-ready"), noise
        return tab

    yield open_page
    tab.emulate_media(color_scheme="light")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert noise == []
