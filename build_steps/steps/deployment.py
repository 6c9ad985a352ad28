"""From the stitched design to a board: its shell, its bitstream and its driver."""

import shutil

from leeboard.artifacts.folder import BITFILE, DEPLOY, DRIVER, RTL, SHELL
from leeboard.build_steps.build import Build
from leeboard.build_steps.config import BuildConfig
from leeboard.build_steps.verify.drivers import check_host_steps
from leeboard.build_steps.verify.samples import generated_samples
from leeboard.diagnostics.codes.build import NotProduced
from leeboard.diagnostics.codes.hardware import DoesNotFit, TimingMissed
from leeboard.diagnostics.finding import Finding
from leeboard.hardware.boards import SerialBoard
from leeboard.hardware.devices.ecp5 import ecp5_part
from leeboard.hardware.estimates import design_cost
from leeboard.hardware.place_route import DoesNotFitError
from leeboard.hardware.place_route.paths import delay_by_layer
from leeboard.hardware.place_route.tools import TOOLS, tool_command
from leeboard.hardware.resources import Resources
from leeboard.hardware.rtl.stitch import FILE_LIST
from leeboard.hardware.shells import AxiShell, SerialTiming, Shell, shell_for
from leeboard.hardware.shells.driver_files import driver_sources
from leeboard.hardware.shells.host_program import UnsupportedHostNodeError
from leeboard.hardware.shells.shell import Implementation
from leeboard.support.files import read_file

_MOST_BYTES = 1 << 31
# An estimate of this many times a part's capacity is beyond any error of estimating.
_HOPELESS = 1.5


def require_feasible_shell(config: BuildConfig) -> None:
    """Refuse, before anything is built, what would stop these steps."""
    if not (board := config.serial_board):
        return
    assert isinstance(board.platform, SerialBoard)
    SerialTiming.of(board.platform, config.synth_clk_period_ns, config.baud_rate)
    ecp5_part(config.fpga_part or board.part)
    for tool in TOOLS if "bitfile" in config.board_outputs else ():
        tool_command(tool)


def step_synthesize_bitfile(build: Build) -> None:
    """Wrap the design in the board's shell, and place and route it."""
    shell, root = _shell(build), build.folder.root
    if isinstance(shell, AxiShell) and not shutil.which("vivado"):
        message = "bitfile is not produced: vivado is not on PATH"
        fix = f"where it is, run `vivado -mode batch -source bitfile.tcl` in {root / SHELL}; "
        fix += "the pynq_driver needs no change for that. The script is untried"
        build.report([NotProduced.finding(message, fix=fix)])
        return
    try:
        _refuse_the_hopeless(build, shell)
        made = shell.implement(root / RTL, root / SHELL, build.say)
    except DoesNotFitError as error:
        build.report([DoesNotFit.finding(error.cause, fix=error.remedy)])
        return
    path = [step._asdict() for step in made.critical_path]
    build.folder.write_json(
        "report/timing.json", {"format_version": 1, **made.to_json(), "path": path}
    )
    build.folder.write_tree(BITFILE, {**made.logs, **(made.files if made.met else {})})
    if not made.met:
        build.report([_timing_missed(made)])


def step_make_driver(build: Build) -> None:
    """Write the driver, with the host's nodes, and check those against the host's graph."""
    shell, network = _shell(build), build.network
    identity, graph = shell.identity(build.folder.root / RTL), network.parent.graph
    try:
        sources = driver_sources(shell, identity, network.parent, generated_samples(graph)[0])
    except UnsupportedHostNodeError as error:
        message = f"pynq_driver is not produced: {error.cause}"
        build.report([NotProduced.finding(message, fix=error.remedy)])
        return
    build.folder.write_tree(DRIVER, sources)
    if build.verifier.backends:
        samples = build.verifier.samples(graph)
        build.report(check_host_steps(network, build.folder.root / DRIVER, samples))


def step_deployment_package(build: Build) -> None:
    """Gather the bitstream and the driver in one folder, to copy to the board's host."""
    root, stem = build.folder.root, _shell(build).stem
    written = (path.relative_to(root).as_posix() for path in (root / DRIVER).rglob("*.*"))
    # A bitstream counts too where the user has made it, with the build's script.
    names = [
        name
        for suffix in ("bit", "hwh")
        if (root / (name := f"{BITFILE}/{stem}.{suffix}")).is_file()
    ]
    names += sorted(filter(build.folder.owns, written))
    build.folder.write_tree(DEPLOY, {n: read_file(root / n, "file", _MOST_BYTES) for n in names})
    for part in (BITFILE, DRIVER):
        if not any(name.startswith(f"{part}/") for name in names):
            message = f"deployment_package has no {part}, since none was produced"
            fix = "once there is one, build again with --start-step step_deployment_package"
            build.report([NotProduced.finding(message, fix=fix)])


def _shell(build: Build) -> Shell:
    """The board's shell. The first step to need it writes it."""
    config, board, part = build.config, build.config.target, build.fpga_part
    assert board and part
    shell = shell_for(build.design, board, part, config.synth_clk_period_ns, config.baud_rate)
    if not (
        build.folder.owns(name := f"{SHELL}/{FILE_LIST}") and (build.folder.root / name).exists()
    ):
        build.folder.write_tree(SHELL, shell.sources(build.folder.root / RTL))
    return shell


def _refuse_the_hopeless(build: Build, shell: Shell) -> None:
    """Synthesis may take hours to show what the estimate already makes plain."""
    device = ecp5_part(shell.part).device if build.config.serial_board else shell.board.device
    # Where there is no UltraRAM, Yosys takes block RAM.
    estimate = design_cost(shell.design, device)._replace(urams=0)
    if estimate.excess(Resources(*(int(_HOPELESS * count) for count in device.capacity))):
        raise DoesNotFitError(shell.part, [f"about {x}" for x in estimate.excess(device.capacity)])


def _timing_missed(made: Implementation) -> Finding:
    delays = delay_by_layer(made.critical_path)
    reached = f"reaches {made.fmax_mhz:.1f} MHz, and its clock is {made.clock_mhz:g} MHz"
    is_slow = made.fmax_mhz < made.clock_mhz
    return TimingMissed.finding(
        f"the routed design {reached if is_slow else 'misses a hold time'}; no bitstream is kept",
        node=max(delays, key=lambda layer: delays[layer], default=None),
        why="the longest path takes "
        + ", then ".join(f"{ns:.2f} ns in {n}" for n, ns in delays.items()),
        # A design that is folded and placed anew has other paths, so this leaves some room.
        fix=f"build with --clock-ns {1100 / made.fmax_mhz:.3g}; report/timing.json has the path",
    )
