"""Which passes a run is about: those that are listed, touched by the change, and in its shard."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.finding import Finding
from leeboard.isolation.failures import death_finding
from leeboard.isolation.workers import Death
from leeboard.lint.campaign import Campaign
from leeboard.lint.changes import FileChange, impact_of
from leeboard.lint.records import Listing, Subject, Unloadable
from leeboard.lint.trees import Tree
from leeboard.support.errors import LeeboardError

# In default budgets: for all passes of each kind together, and the least for one of them.
_BUDGETS_FOR_EDITED, _LEAST_EDITED_SHARE = 2.0, 0.4
_BUDGETS_FOR_OTHERS, _LEAST_OTHER_SHARE = 0.4, 0.1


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


def touched(subjects: Sequence[Subject], changed: Mapping[Path, Path]) -> list[Subject]:
    """The passes that use a changed definition, or that name a changed file that is not Python.

    `changed` gives each file's old version.
    """
    files = {file for subject in subjects for file in subject.files}
    sources = {new: old for new, old in changed.items() if new.suffix == ".py"}
    data = [path.name.encode(errors="replace") for path in changed if path.suffix != ".py"]
    folders = [path for path in changed if path.is_dir()]
    imported = impact_of({new: old for new, old in sources.items() if new in files}, files)
    called = impact_of(sources, files, methods_only=True)
    whole = imported.whole | {
        file
        for file in files
        if any(file.is_relative_to(folder) for folder in folders)
        or (data and _mentions(file, data))
    }

    def is_touched(subject: Subject) -> bool:
        if not whole.isdisjoint(subject.files) or subject.moved_from:
            return True
        if subject.code and called.reaches(*subject.code[0][:2]):
            return True
        if subject.files.isdisjoint(sources):
            return False
        name = subject.spec.partition("(")[0].rpartition(":")[2].partition(".")[0]
        is_reached = any(imported.reaches(file, first) for file, first, _ in subject.code)
        return is_reached or not subject.code or imported.binds(subject.files, name)

    return list(filter(is_touched, subjects))


def with_shares(subjects: Sequence[Subject], changes: Mapping[Path, FileChange]) -> list[Subject]:
    """Share out the budget, so that a change to what many passes use does not take many times as
    long. Those whose own code changed get most of it.
    """

    def is_edited(subject: Subject) -> bool:
        return any(
            first <= line <= last
            for file, first, last in subject.code
            if file in changes
            for line in changes[file].new | changes[file].near_new
        )

    edited = list(filter(is_edited, subjects)) or subjects
    others = max(len(subjects) - len(edited), 1)
    own = min(max(_BUDGETS_FOR_EDITED / max(len(edited), 1), _LEAST_EDITED_SHARE), 1)
    other = max(_BUDGETS_FOR_OTHERS / others, _LEAST_OTHER_SHARE)
    return [replace(each, share=own if each in edited else other) for each in subjects]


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
