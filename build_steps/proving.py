"""The proofs that end each step of a build."""

from leeboard.artifacts.folder import HLS, RTL
from leeboard.artifacts.proofs import FORMAT_VERSION, TABLES, proof_file
from leeboard.build_steps.build import Build
from leeboard.build_steps.verify.tables import read_back
from leeboard.diagnostics.finding import DriftError


def prove_step(build: Build, name: str, is_last: bool) -> None:
    """Store the step's verdict. The last step answers for the generated memory files too."""
    if build.prover is None:
        return
    if proof := build.prover.finish():
        build.folder.write_json(
            proof_file(name), {"format_version": FORMAT_VERSION, **proof.to_json()}
        )
        if proof.finding:
            raise DriftError([proof.finding])
    if is_last and any((build.folder.root / each).is_dir() for each in (HLS, RTL)):
        proof, files = read_back(build.design, build.folder.root)
        document = {"format_version": FORMAT_VERSION, **proof.to_json(), "files": files}
        build.folder.write_json(proof_file(TABLES), document)
        build.report(filter(None, [proof.finding]))
