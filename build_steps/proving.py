"""The proofs that end each step of a build."""

from collections.abc import Collection

from leeboard.artifacts.folder import HLS, RTL
from leeboard.artifacts.proofs import FORMAT_VERSION, TABLES, proof_file
from leeboard.build_steps.build import Build
from leeboard.build_steps.verify.tables import read_back
from leeboard.diagnostics.finding import DriftError
from leeboard.invariants.proof import Proof

_WRITTEN_BY = {HLS: "step_hw_codegen", RTL: "step_hw_ipgen"}


def prove_step(build: Build, name: str) -> None:
    """Store the verdict on a step that changed the graph. A refuted one stops the build."""
    if proof := build.prover and build.prover.finish():
        _store(build, name, proof)
        if proof.finding:
            raise DriftError([proof.finding])


def check_tables(build: Build, done: Collection[str]) -> None:
    """Compare the memory files that the steps `done` wrote with the graph as it is now."""
    folders = [folder for folder, step in _WRITTEN_BY.items() if step in done]
    if build.prover and folders:
        proof, files = read_back(build.design, build.folder.root, folders)
        _store(build, TABLES, proof, files=files)
        build.report(filter(None, [proof.finding]))


def _store(build: Build, name: str, proof: Proof, **more: int) -> None:
    document = {"format_version": FORMAT_VERSION, **proof.to_json(), **more}
    build.folder.write_json(proof_file(name), document)
