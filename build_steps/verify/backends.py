"""Which back ends a build verifies, given what was asked for and what is installed."""

import os
import shutil
import subprocess

from leeboard.build_steps.config import BuildConfig
from leeboard.diagnostics.codes.build import NotProduced
from leeboard.diagnostics.finding import Finding, Severity
from leeboard.support.errors import find_tool

# For each simulator: the programs of which it needs one, and the Debian package.
TOOLS = {"cppsim": (("g++", "clang++"), "g++"), "rtlsim": (("verilator",), "verilator")}


def tool_version(program: str) -> str:
    told = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    return told.stdout.partition("\n")[0]


def installed_tool(backend: str) -> str | None:
    chosen = os.environ.get("CXX", "").split()[:1] if backend == "cppsim" else []
    return next(filter(None, map(shutil.which, (*chosen, *TOOLS[backend][0]))), None)


def choose_backends(config: BuildConfig) -> tuple[list[str], list[Finding]]:
    """The back ends to verify, Python first, and a finding for each that has to be left out."""
    words = set(config.verify or ())
    if "none" in words:
        return [], []
    required = words & TOOLS.keys() | ({"cppsim"} if config.sanitize else set())
    optional = set(TOOLS) if "available" in words else set()
    if config.verify is None:
        optional = {step.rpartition("_")[2] for step in config.verify_steps or ()}
    backends, left_out = ["python"], []
    for backend, (programs, package) in TOOLS.items():
        if backend not in required | optional:
            continue
        if installed_tool(backend):
            backends.append(backend)
        elif backend in required:
            find_tool(*programs, purpose=f"--verify {backend}", package=package)
        else:
            message = f"{backend} verification is left out: {' or '.join(programs)} is not on PATH"
            severity: Severity = "note" if "available" in words else "warning"
            left_out.append(
                NotProduced.finding(message, severity=severity, fix=f"install {package}")
            )
    return backends, left_out
