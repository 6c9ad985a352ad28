"""Which passes a run is about: those that are listed, touched by the change, and in its shard."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.finding import Finding
from leeboard.isolation.failures import death_finding
from leeboard.isolation.workers import Death
from leeboard.lint.campaign import Campaign
from leeboard.lint.records import Listing, Subject, Unloadable
from leeboard.lint.trees import Tree
from leeboard.support.errors import LeeboardError


@dataclass(frozen=True)
class Shard:
    """The `index`th of `count` parts, from 1."""

    index: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise LeeboardError(f"{text!r} is no shard", "write I/N with I from 1 to N, as in 2/4")
        return cls(int(match[1]), int(match[2]))

    def of(self, subjects: Sequence[Subject]) -> list[Subject]:
        return sorted(subjects, key=lambda each: each.spec)[self.index - 1 :: self.count]


def find_passes(
    campaign: Campaign, entries: Sequence[str], new: Tree, old: Tree | None = None
) -> tuple[Listing, list[Finding]]:
    """The passes, and a finding for each module that does not load.

    A listed name that leads nowhere is a mistake of the user's, unless it loads at the base.
    """
    listings = campaign.listings(new, entries)
    failed = [e for e, c in zip(entries, listings) if isinstance(c, Death) or c.broken]
    formerly = dict(zip(failed, campaign.listings(old, failed))) if old else {}
    subjects: dict[str, Subject] = {}
    needy: list[Subject] = []
    findings: list[Finding] = []
    for entry, found in zip(entries, listings):
        base = formerly.get(entry)
        if isinstance(found, Death):
            finding = replace(death_finding(found, f"importing {entry}"), pass_name=entry)
            findings.append(replace(finding, severity="note" if type(base) is Death else "error"))
            continue
        findings += [_load_failure(entry, broken, base) for broken in found.broken]
        needy += found.needy
        for subject in found.subjects:
            if subject.is_named or subject.spec not in subjects:
                subjects[subject.spec] = subject
    given = {spec.partition("(")[0] for spec in subjects}
    return Listing([*subjects.values()], [], [s for s in needy if s.spec not in given]), findings


def _load_failure(entry: str, broken: Unloadable, base: Listing | Death | None) -> Finding:
    broken_before = {each.entry for each in base.broken} if isinstance(base, Listing) else set()
    loaded_before = isinstance(base, Listing) and entry not in broken_before
    if broken.entry == entry and not loaded_before:
        raise LeeboardError(broken.cause, broken.remedy)
    if broken.entry in broken_before:
        message = f"{broken.cause} (the base has this error too)"
        return replace(broken.finding(), severity="note", message=message)
    return broken.finding()


def touched(subjects: Sequence[Subject], changed: Collection[Path]) -> list[Subject]:
    """The passes that depend on a changed file, or that name one that is not Python."""
    files = {file for subject in subjects for file in subject.files}
    data = [path.name.encode(errors="replace") for path in changed if path.suffix != ".py"]
    folders = [path for path in changed if path.is_dir()]
    hit = {
        file
        for file in files
        if file in changed
        or any(file.is_relative_to(folder) for folder in folders)
        or (data and _mentions(file, data))
    }
    return [subject for subject in subjects if not hit.isdisjoint(subject.files)]


def with_moves(
    campaign: Campaign, subjects: Sequence[Subject], entries: Sequence[str], old: Tree
) -> list[Subject]:
    """Pair a pass with the one of its name among the base's `entries` that is there no more."""
    if not entries or not subjects:
        return list(subjects)
    listings = [each for each in campaign.listings(old, entries) if isinstance(each, Listing)]
    former = {subject.spec: subject.name for each in listings for subject in each.subjects}
    present = {subject.spec for subject in subjects}
    gone = {name: spec for spec, name in former.items() if spec not in present}
    return [s if s.spec in former else replace(s, moved_from=gone.get(s.name)) for s in subjects]


def _mentions(file: Path, names: Sequence[bytes]) -> bool:
    text = file.read_bytes()
    return any(name + quote in text for name in names for quote in (b'"', b"'"))


def needs_arguments(subject: Subject) -> Finding:
    return NotChecked.finding(
        f"{subject.name} was not tested: it cannot be made without arguments",
        pass_name=subject.name,
        source=subject.source,
        fix=f'list it with them, as "{subject.spec}(...)"',
    )
