"""What a step works on: the model in its pass manager, the config, and the output folder."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from leeboard.artifacts.folder import PARENT, OutputFolder
from leeboard.artifacts.network import Network
from leeboard.build_steps.config import BuildConfig
from leeboard.build_steps.verify.proofs import StepProver
from leeboard.build_steps.verify.verifier import Verifier
from leeboard.diagnostics.finding import DriftError, Finding, at_least
from leeboard.graph.bridges import freeze
from leeboard.hardware.boards import find_board
from leeboard.hardware.design import Design, read_design
from leeboard.hardware.devices.device import Device
from leeboard.passes.folding import FoldingFile
from leeboard.passes.manager import PassManager
from leeboard.support.errors import LeeboardError

Progress = Callable[[int, int], None]


@dataclass
class Build:
    """`bar` gives a progress callback for a long job of that name, or None for no display.

    `say` shows what a long step is at.
    """

    config: BuildConfig
    folder: OutputFolder
    passes: PassManager
    verifier: Verifier
    folding_file: FoldingFile | None
    specialisation_file: FoldingFile | None
    bar: Callable[[str], Progress | None]
    say: Callable[[str], None] = lambda _: None
    prover: StepProver | None = None

    @property
    def design(self) -> Design:
        """The present model as layers and links. It is read anew each time."""
        return read_design(self.passes.model, self.config.interface)

    @property
    def fpga_part(self) -> str | None:
        config = self.config
        return config.fpga_part or (find_board(config.board).part if config.board else None)

    @property
    def device(self) -> Device:
        return self.config.device

    @property
    def network(self) -> Network:
        if not (self.folder.root / PARENT).is_file():
            raise LeeboardError(
                "the model has not been partitioned", "put step_create_dataflow_partition first"
            )
        return Network(
            freeze(self.folder.root / PARENT),
            self.passes.model,
            self.folder.root,
            self.config.interface,
        )

    def report(self, findings: Iterable[Finding]) -> None:
        """Add findings to the present step. An error among them stops the build."""
        known = len(self.passes.findings)
        self.passes.report(findings)
        if errors := at_least(self.passes.findings[known:], "error"):
            raise DriftError(errors)
