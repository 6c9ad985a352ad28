"""What the report on a MobileNet build costs: the command, the file, and the page in Chromium.

    python -m benchmarks.report [BUILD_DIR...]

With no folder, it builds MobileNet, and unpacks FINN's build of it and the LabelSelect pair.
Times are seconds of single runs. The page's CPU time is that of Chromium's renderer process.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.measuring import CORPUS, cpu_seconds, model_file, print_header, print_row

LEEBOARD = [sys.executable, "-m", "leeboard"]
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def mobilenet_folders(scratch: Path) -> list[Path]:
    for archive in ("builds", "labelselect"):
        with tarfile.open(CORPUS / "finn" / archive / "mobilenet_v1.tar.xz") as tar:
            tar.extractall(scratch, filter="data")
    model, ours = model_file("mobilenet_v1_w4a4"), scratch / "leeboard"
    build = [*LEEBOARD, "build", model, "-o", ours, "--verify", "none"]
    subprocess.run(build, check=True, capture_output=True)
    return [ours, scratch / "mobilenet_v1", scratch / "labelselect_mobilenet_v1/buggy"]


def command_seconds(folder: Path, page: Path) -> float:
    before = cpu_seconds()
    subprocess.run([*LEEBOARD, "report", folder, "-o", page], check=True, capture_output=True)
    return cpu_seconds() - before


def page_seconds(browser, page: Path) -> tuple[float, float, float]:
    """CPU and wall time until the first screen is painted, then CPU time to draw the graph."""
    tab = browser.new_page()
    session = tab.context.new_cdp_session(tab)
    session.send("Performance.enable")

    def cpu() -> float:
        tab.evaluate(PAINTED)
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")

    tab.goto(page.as_uri())
    wall = tab.evaluate(f"{PAINTED}.then(() => performance.now())") / 1000
    loaded = cpu()
    tab.keyboard.press("2")
    graph = cpu() - loaded
    tab.close()
    return loaded, wall, graph


def main(names=()) -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folders = [Path(name) for name in names] or mobilenet_folders(Path(scratch))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = Path(scratch, "report.html")
        columns = ("command, CPU", "first screen, CPU", "first screen, wall", "graph, CPU")
        print_header("folder", "MB", *columns)
        for folder in folders:
            seconds = (command_seconds(folder, page), *page_seconds(browser, page))
            print_row(folder.name, *(f"{n:.2f}" for n in (page.stat().st_size / 1e6, *seconds)))
        print(f"\nLoad average {os.getloadavg()[0]:.0f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main(sys.argv[1:])
