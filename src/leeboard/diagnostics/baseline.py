"""A file of accepted findings, so that an existing flow fails only on new ones."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from leeboard.diagnostics.finding import SEVERITIES, Finding
from leeboard.support.documents import Document, read_document, require_known_version
from leeboard.support.errors import LeeboardError
from leeboard.support.files import write_json

FORMAT_VERSION = 1
_WRITE_AGAIN = "write it again with --write-baseline"
# What qonnx calls a new tensor, afresh on each run; and an unnamed node's label, which cites one.
_RANDOM_NAME = re.compile(r"[A-Za-z0-9]{6}")
_UNNAMED_NODE = re.compile(r"(?<=\()[A-Za-z0-9]{6}(?=\)$)")
# Only spelling tells a person's name from qonnx's. A word, such as `logits` or `Input1`, is always
# taken for a person's. Chance gives a tidy name, such as `fc1out` or `bboxes`, too often for that,
# but hardly twice: so two tidy names are different tensors.
_SYLLABLE = r"(?:[b-df-hk-npr-tv-y]|[bcfgp][lr]|[dt]r|s[cpt]|[cst]h)?(?:[aeiouy]|ea|ou|ei)"
_WORD = re.compile(rf"(?=[a-z]{{4}})(?:{_SYLLABLE}[cdglmnprst]?)+(?:[bdgkptv]|ht)?s?\d*")
_TIDY = re.compile(
    r"[A-Za-z][a-z]+\d*(?:[a-z]{2,}\d?)?|[a-z]\d+|[A-Z]{3,}\d*|\d+"
    r"|(?=.{0,2}[aeiou])[A-Za-z][a-z]{2,}(?:[A-Z][a-z]+|[A-Z]{2}|\d[A-Za-z])\d*"
)


class Entry(NamedTuple):
    """What identifies a finding. Its wording does not, as that may improve between versions."""

    rule: str
    severity: str
    step: str | None
    tensor: str | None
    node: str | None
    before: str | None
    after: str | None

    @classmethod
    def of(cls, finding: Finding) -> "Entry":
        return cls(*(getattr(finding, field) for field in cls._fields))


def without_random_names(finding: Finding | Entry) -> Entry:
    """An identity that is the same on the next run of FINN."""
    entry = finding if isinstance(finding, Entry) else Entry.of(finding)

    def masked(name: str | None) -> str | None:
        if not name or not _RANDOM_NAME.fullmatch(name):
            return name
        return name if _WORD.fullmatch(name[0].lower() + name[1:]) else "*"

    # Where either side is the tensor's own name, the finding is a renaming, and both are names.
    renamed = entry.tensor is not None and entry.tensor in (entry.before, entry.after)
    return entry._replace(
        tensor=masked(entry.tensor),
        node=entry.node and _UNNAMED_NODE.sub(lambda name: masked(name[0]) or "", entry.node),
        before=masked(entry.before) if renamed else entry.before,
        after=masked(entry.after) if renamed else entry.after,
    )


def _may_be_renamed(old: Entry, new: Entry) -> bool:
    """Whether two entries that differ only in names of six characters can be the same finding."""

    def names(entry: Entry) -> list[str]:
        cited = _UNNAMED_NODE.findall(entry.node or "")
        return [name or "" for name in (entry.tensor, entry.before, entry.after, *cited)]

    pairs = zip(names(old), names(new))
    return not any(a != b and _TIDY.fullmatch(a) and _TIDY.fullmatch(b) for a, b in pairs)


@dataclass(frozen=True)
class Baseline:
    entries: tuple[Entry, ...]

    def new(self, findings: Sequence[Finding]) -> list[Finding]:
        """The findings that it does not hold. Each entry excuses one, the exact match first."""
        unused: dict[Entry, list[Entry]] = {}
        for entry in self.entries:
            unused.setdefault(without_random_names(entry), []).append(entry)

        def excuse(finding: Finding, fits: Callable[[Entry, Entry], bool]) -> bool:
            alike = unused.get(without_random_names(finding), [])
            if entry := next((each for each in alike if fits(each, Entry.of(finding))), None):
                alike.remove(entry)
            return entry is not None

        rest = [finding for finding in findings if not excuse(finding, operator.eq)]
        return [finding for finding in rest if not excuse(finding, _may_be_renamed)]


def write_baseline(path: Path, findings: Iterable[Finding]) -> None:
    entries = [Entry.of(finding)._asdict() | {"message": finding.message} for finding in findings]
    write_json(path, {"format_version": FORMAT_VERSION, "accepted": entries})


def read_baseline(path: Path) -> Baseline:
    document = read_document(path, "baseline")
    version = require_known_version(document.data, FORMAT_VERSION, f"the baseline {path}")
    entries = document.data.get("accepted")
    if version is None or not isinstance(entries, list):
        raise LeeboardError(
            f"{path} is not a baseline: it needs format_version and accepted", _WRITE_AGAIN
        )
    return Baseline(tuple(_entry(document, *each) for each in enumerate(entries, 1)))


def _entry(document: Document, number: int, given: object) -> Entry:
    fields = dict(given) if isinstance(given, dict) else {}
    for key in ("rule", "severity"):
        if isinstance(fields.get(key), str):
            fields[key] = fields[key].strip().lower()
    if not (
        fields.get("rule")
        and fields.get("severity") in SEVERITIES
        and all(isinstance(fields.get(field), str | None) for field in Entry._fields)
    ):
        # Each entry before it has one severity, which leads to its line.
        where = document.where("accepted", *["severity"] * number)
        raise LeeboardError(
            f"{where}: entry {number} of the baseline needs a rule, a severity "
            f"({', '.join(SEVERITIES)}), and text or null in its other fields",
            _WRITE_AGAIN,
        )
    return Entry._make(map(fields.get, Entry._fields))
