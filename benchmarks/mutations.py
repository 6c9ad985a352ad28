"""How many plausible slips the property test catches, and whether correct passes stay quiet.

    python -m benchmarks.mutations [--seed N] [WORD...]      # the slips
    python -m benchmarks.mutations --twins EXAMPLES [WORD...]  # their correct twins, on 10 seeds
    python -m benchmarks.mutations --patterns tuned|aside|all  # slips in two or three nodes instead

A slip is one edit to the source of a correct pass, and that pass is its twin. The search is given
the pass alone, with the default budget. WORDs pick the passes whose names have them.
"""

import argparse
import importlib
import inspect
import sys
import types
from typing import NamedTuple

from benchmarks.pattern_slips import PATTERN_SLIPS
from benchmarks.slips import SLIPS
from leeboard.diagnostics.finding import at_least
from leeboard.passes.lookup import our_passes
from leeboard.search import Budget, Judge, explore

PARTS = {"tuned": slice(0, None, 2), "aside": slice(1, None, 2), "all": slice(None)}


class Slip(NamedTuple):
    name: str
    what: str
    old: str
    new: str


def correct(name):
    """A pass of ours, a function of plain_passes.py, or a class of pattern_passes.py."""
    module = "pattern_passes" if name in PATTERN_SLIPS else "plain_passes"
    return our_passes().get(name) or getattr(importlib.import_module(f"benchmarks.{module}"), name)


def mutated(slip):
    """The edit is made in the pass itself or, failing that, in the rest of its file."""
    original = correct(slip.name)
    home = sys.modules[original.__module__]
    source, own = inspect.getsource(home), inspect.getsource(original)
    if slip.old in own:
        source = source.replace(own, own.replace(slip.old, slip.new, 1))
    elif slip.old in source:
        source = source.replace(slip.old, slip.new, 1)
    else:
        raise SystemExit(f"{slip.name} no longer has `{slip.old}`: update its slip in slips.py")
    module = types.ModuleType(f"{home.__name__}_slipped")
    module.__file__ = home.__file__
    sys.modules[module.__name__] = module
    exec(compile(source, home.__file__, "exec"), vars(module))
    return getattr(module, slip.name)


def try_slips(slips, seed, least):
    print("| pass | slip | caught as | nodes | graphs | CPU s |\n|---|---|---|---|---|---|")
    times = []
    for slip in slips:
        report = explore(Judge(mutated(slip)), Budget(stop_on=least), seed=seed)
        caught = [f for f in report.faults if at_least([f.finding], least) and f.before]
        result = "missed | "
        if caught:
            times.append(report.seconds)
            result = f"{caught[0].finding.rule} | {len(caught[0].before.graph.nodes)}"
        cost = f"{report.graphs} | {report.seconds:.1f}"
        print(f"| {slip.name} | {slip.what} | {result} | {cost} |", flush=True)
    times.sort()
    print(f"\nCaught {len(times)} of {len(slips)}", end="")
    if times:
        print(f", in a median {times[len(times) // 2]:.1f} and at most {times[-1]:.1f} CPU s.")


def try_twins(names, examples, least, seeds):
    print("| pass | graphs | fired on | findings |\n|---|---|---|---|")
    for name in names:
        reports = [
            explore(Judge(correct(name)), Budget(examples), seed=seed) for seed in range(seeds)
        ]
        alarms = [
            f"{finding.rule} (seed {report.seed})"
            for report in reports
            for finding in at_least(report.findings, least)
        ]
        graphs, fired = (sum(getattr(r, key) for r in reports) for key in ("graphs", "fired"))
        print(f"| {name} | {graphs} | {fired} | {', '.join(alarms) or 'none'} |", flush=True)


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--twins", type=int, metavar="EXAMPLES")
    parser.add_argument("--seeds", type=int, default=10, help="for the twins")
    parser.add_argument("--patterns", choices=PARTS)
    options = parser.parse_args(arguments)
    table = PATTERN_SLIPS if options.patterns else SLIPS
    listed = [Slip(name, *entry) for name, entries in table.items() for entry in entries]
    slips = [
        slip
        for slip in listed[PARTS[options.patterns or "all"]]
        if not options.words or any(word in slip.name for word in options.words)
    ]
    # Those transformations leave new tensors without annotations, which is a warning.
    least = "error" if options.patterns else "warning"
    if options.twins:
        try_twins(dict.fromkeys(slip.name for slip in slips), options.twins, least, options.seeds)
    else:
        try_slips(slips, options.seed, least)


if __name__ == "__main__":
    main(sys.argv[1:])
