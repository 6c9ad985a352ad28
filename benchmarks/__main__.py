"""Runs the benchmarks, each in a process of its own, and prints the tables that the docs hold.

python -m benchmarks            those of docs/performance.md
python -m benchmarks all        those of every page
python -m benchmarks NAME...    some of them
"""

import os
import subprocess
import sys

PAGES = {
    "performance": ("build", "tidy", "executor", "checker_scaling", "startup"),
    "proof": ("proof", "proof_edits"),
    "guard-a-flow": ("hooks",),
    "report": ("report",),
    "debug": ("trace_accuracy",),
    "folding": ("folding", "resources"),
    "fifo-sizing": ("fifo_sizing",),
    "hls": ("hls",),
    "verilog": ("rtl_simulation",),
    "timing": ("timing", "constant_multipliers"),
    "build": ("full_size",),
    "board": ("shells",),
    "finn-faults": ("lint_speed",),
    "qonnx-faults": ("qonnx_bugs", "mutations"),
}


def main(names):
    pages = {name: page for page, names in PAGES.items() for name in names}
    chosen = list(pages) if names == ["all"] else names or PAGES["performance"]
    if not pages.keys() >= set(chosen):
        return f"{__doc__}\nThe names are {', '.join(pages)}."
    failed = []
    for name in chosen:
        print(f"\n## {name}, for docs/{pages[name]}.md\n", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{name}"]
        if subprocess.run(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}).returncode:
            failed.append(name)
    return f"These failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
