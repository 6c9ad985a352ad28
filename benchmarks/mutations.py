"""How many plausible slips the property test catches, and whether correct passes stay quiet.

    python -m benchmarks.mutations [--seed N] [WORD...]      # the slips
    python -m benchmarks.mutations --twins EXAMPLES [WORD...]  # their correct twins, on 10 seeds

A slip is one edit to the source of a correct pass, and that pass is its twin. The search is given
the pass alone, with the default budget. WORDs pick the passes whose names have them.
"""

import argparse
import importlib
import inspect
import sys
import types
from typing import NamedTuple

from benchmarks.slips import SLIPS
from leeboard.diagnostics.finding import at_least
from leeboard.passes.lookup import our_passes
from leeboard.search import Budget, Judge, explore


class Slip(NamedTuple):
    name: str
    what: str
    old: str
    new: str


def correct(name):
    """A pass of ours, or a function of plain_passes.py."""
    return our_passes().get(name) or getattr(
        importlib.import_module("benchmarks.plain_passes"), name
    )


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


def try_slips(slips, seed):
    print("| pass | slip | caught as | nodes | graphs | CPU s |\n|---|---|---|---|---|---|")
    times = []
    for slip in slips:
        report = explore(Judge(mutated(slip)), Budget(stop_on="warning"), seed=seed)
        caught = [f for f in report.faults if f.finding.severity != "note" and f.before]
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


def try_twins(names, examples):
    print("| pass | graphs | fired on | errors and warnings |\n|---|---|---|---|")
    for name in names:
        reports = [explore(Judge(correct(name)), Budget(examples), seed=seed) for seed in range(10)]
        alarms = [
            f"{finding.rule} (seed {report.seed})"
            for report in reports
            for finding in at_least(report.findings, "warning")
        ]
        graphs, fired = (sum(getattr(r, key) for r in reports) for key in ("graphs", "fired"))
        print(f"| {name} | {graphs} | {fired} | {', '.join(alarms) or 'none'} |", flush=True)


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--twins", type=int, metavar="EXAMPLES")
    options = parser.parse_args(arguments)
    slips = [
        Slip(name, *entry)
        for name, entries in SLIPS.items()
        for entry in entries
        if not options.words or any(word in name for word in options.words)
    ]
    if options.twins:
        try_twins(dict.fromkeys(slip.name for slip in slips), options.twins)
    else:
        try_slips(slips, options.seed)


if __name__ == "__main__":
    main(sys.argv[1:])
