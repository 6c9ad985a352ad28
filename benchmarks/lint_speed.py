"""How many graphs the search judges in a CPU second, on passes of the installed FINN.

    python -m benchmarks.lint_speed [PASS...]

Each pass gets the default budget. The time includes making the graphs and shrinking the faults,
and leaves out imports.
"""

import sys

from leeboard.search import Budget, Judge, explore
from leeboard.search.judge.running import warm_up

# Every FINN since 0.10, and finn-plus, has these.
PASSES = (
    "finn.transformation.streamline.reorder:MoveScalarMulPastMatMul",
    "finn.transformation.streamline.reorder:MakeMaxPoolNHWC",
    "finn.transformation.streamline.absorb:AbsorbMulIntoMultiThreshold",
    "finn.transformation.streamline.absorb:AbsorbConsecutiveTransposes",
    "finn.transformation.qonnx.fold_quant_weights:FoldQuantWeights",
    "finn.transformation.qonnx.quant_act_to_multithreshold:ConvertQuantActToMultiThreshold",
)


def main(specs=()):
    warm_up()
    print("| pass | graphs | fired on | CPU s | graphs a CPU second |\n|---|---|---|---|---|")
    graphs = seconds = 0
    for spec in specs or PASSES:
        judge = Judge(spec)
        explore(judge, Budget(30, work=1), seed=1)
        report = explore(judge, Budget())
        graphs, seconds = graphs + report.graphs, seconds + report.seconds
        cost = f"{report.seconds:.1f} | {report.graphs / report.seconds:.0f}"
        print(f"| {report.name} | {report.graphs} | {report.fired} | {cost} |", flush=True)
    print(f"\nIn all, {graphs / seconds:.0f} graphs a CPU second.")


if __name__ == "__main__":
    main(sys.argv[1:])
