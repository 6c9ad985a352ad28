"""Which back ends a build verifies, given what was asked for and what is installed."""

import subprocess

from leeboard.build_steps.config import BuildConfig
from leeboard.diagnostics.codes.build import NotProduced
from leeboard.diagnostics.finding import Finding, Severity
from leeboard.hardware.toolchain import find_compiler
from leeboard.support.errors import MissingToolError, find_tool

_SIMULATORS = ("cppsim", "rtlsim")


def tool_version(program: str) -> str:
    told = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    return told.stdout.partition("\n")[0]


def simulator_tool(backend: str) -> str:
    if backend == "cppsim":
        return find_compiler("--verify cppsim")[0]
    return find_tool("verilator", purpose="--verify rtlsim", package="verilator")


def choose_backends(config: BuildConfig) -> tuple[list[str], list[Finding]]:
    """The back ends to verify, Python first, and a finding for each that has to be left out."""
    words = set(config.verify or ())
    if "none" in words:
        return [], []
    required = words | ({"cppsim"} if config.sanitize else set())
    optional = set(_SIMULATORS) if "available" in words else set()
    if config.verify is None:
        optional = {step.rpartition("_")[2] for step in config.verify_steps or ()}
    backends, left_out = ["python"], []
    for backend in sorted((required | optional).intersection(_SIMULATORS)):
        try:
            simulator_tool(backend)
            backends.append(backend)
        except MissingToolError as error:
            if backend in required:
                raise
            message = f"{backend} verification is left out: {error.cause}"
            severity: Severity = "note" if "available" in words else "warning"
            left_out.append(NotProduced.finding(message, severity=severity, fix=error.remedy))
    return backends, left_out
