"""The rules' pages, for `leeboard explain` and for the manual."""

import inspect
import textwrap

from leeboard.diagnostics.code import Code, all_codes
from leeboard.invariants.contract import WORDS
from leeboard.invariants.examples import Example
from leeboard.support.errors import LeeboardError, suggest

_PREFACE = """\
# Rules

`leeboard explain RULE` prints one section of this page, and `leeboard explain --markdown` writes
all of it from `invariants/rules/` and `diagnostics/codes/`.

An `error` means that the graph is invalid or can compute something else. A `warning` means that
information was lost, an input or output was renamed, or the graph is valid only by luck. Given two
models, the checker reports only what the second brought in, and lists what follows from a finding
beneath it.

The examples are in ONNX's text syntax. `qonnx.` and `finn.` stand for those projects' domains, and
a line such as `# x: INT4 NHWC` for a tensor's annotations.

## Contract words

`--allow` takes these. No word excuses a contradiction inside the graph.
"""


def find_rule(name: str) -> Code:
    rules = all_codes()
    if name not in rules:
        raise LeeboardError(f"there is no rule named {name!r}", suggest(name, rules))
    return rules[name]


def summary(rule: Code) -> str:
    return " ".join(_reason(rule).partition("\n\n")[0].split())


def rule_page(rule: Code) -> str:
    """Markdown that also reads well in a terminal."""
    needs = "; needs `--execute`" if rule.executes else ""
    parts = [f"## {rule.name}", f"Severity: {rule.severity}{needs}.", _reason(rule)]
    if rule.fix:
        parts.append(textwrap.fill(f"Fix: {rule.fix}.", 100))
    parts += _example("Reported", rule.bad) + _example("Not reported", rule.good)
    return "\n\n".join(parts) + "\n"


def manual() -> str:
    rules = all_codes().values()
    words = [f"| `{word}` | {meaning} |" for word, meaning in WORDS.items()]
    index = [f"| [{r.name}](#{r.name}) | {r.severity} | {summary(r)} |" for r in rules]
    return "\n".join(
        [
            _PREFACE,
            *["| word | what may change |", "|---|---|", *words],
            "\n## Index\n",
            *["| rule | severity | finds |", "|---|---|---|", *index, ""],
            *map(rule_page, rules),
        ]
    )


def _reason(rule: Code) -> str:
    return inspect.cleandoc(rule.__doc__ or "")


def _example(title: str, example: Example | str) -> list[str]:
    if isinstance(example, str):
        return [f"{title}:", _block(example)]
    heading = f"{title}, with `--allow {example.allow}`:" if example.allow else f"{title}:"
    if example.before is None:
        return [heading, _block(example.model)]
    return [
        heading,
        _block(f"# before\n{_plain(example.before)}\n\n# after\n{_plain(example.model)}"),
    ]


def _plain(text: str) -> str:
    return textwrap.dedent(text).strip()


def _block(text: str) -> str:
    return f"```text\n{_plain(text)}\n```"
