"""Automatic folding against the folding files of finn-examples, at equal frame rates.

    python -m benchmarks.folding

Both are costed by Leeboard's estimates, with the width converters that they need.
"""

import tempfile
import time
from pathlib import Path

from benchmarks.measuring import CORPUS
from leeboard.hardware.devices.amd import AMD
from leeboard.hardware.estimates import design_cost
from leeboard.hardware.resources import REPORT_KEYS
from leeboard.passes.folding import choose_folding
from tests.folding.corpus import FOLDING_FILES, build, design_after


def main():
    print(f"| FINN's file | cycles a frame | {' | '.join(REPORT_KEYS)} | area | CPU s | within |")
    print("|---" * 10 + "|")
    for file in FOLDING_FILES:
        with tempfile.TemporaryDirectory() as folder:
            build(CORPUS, file, Path(folder), "step_apply_folding_config")
            unfolded = design_after(Path(folder), "step_specialize_layers")
            folded = design_after(Path(folder), "step_apply_folding_config")
            cycles, theirs = (
                max(layer.op.cycles for layer in folded.layers),
                design_cost(folded, AMD),
            )
            started = time.process_time()
            ours = choose_folding(unfolded, target_cycles=cycles).resources
            seconds = time.process_time() - started
            within = not choose_folding(unfolded, target_cycles=cycles, budget=theirs).findings
        pairs = " | ".join(f"{a:,} / {b:,}" for _, a, b in zip(REPORT_KEYS, ours, theirs))
        verdicts = (
            f"{AMD.area(ours) / AMD.area(theirs):.2f} | {seconds:.2f} | {'yes' if within else 'no'}"
        )
        print(f"| {file} | {cycles:,} | {pairs} | {verdicts} |")
    print("\nEach pair is automatic / FINN's file; area is the ratio of their weighted sums.")
    print("Within: given the file's resources as a budget, the same rate needs no more of any.")


if __name__ == "__main__":
    main()
