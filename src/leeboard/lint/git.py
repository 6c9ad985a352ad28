"""Reading a git repository. Nothing here writes to its working tree, its index or its refs."""

import filecmp
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from leeboard.support.errors import LeeboardError, find_tool

_SETTINGS = (
    *("diff.autoRefreshIndex=false", "core.sparseCheckout=false", "core.splitIndex=false"),
    *("core.fsmonitor=false", f"core.hooksPath={os.devnull}"),
)
_LINK, _SUBMODULE = "120000", "160000"


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        found = _git(folder, "rev-parse", "--show-toplevel")
        if found.returncode:
            raise LeeboardError(
                f"{folder} is not in a git working tree: {_complaint(found)}",
                "run this in the repository that holds the passes",
            )
        return cls(Path(os.fsdecode(found.stdout).rstrip("\n")).resolve())

    def commit(self, revision: str) -> str:
        wanted = f"{revision}^{{commit}}"
        found = _git(self.root, "rev-parse", "--verify", "--quiet", "--end-of-options", wanted)
        if found.returncode:
            raise LeeboardError(
                f"git knows no commit {revision!r}",
                "check the name; a shallow clone has to fetch it first (fetch-depth: 0)",
            )
        return found.stdout.decode().strip()

    def fork_point(self, revision: str) -> str | None:
        """Where HEAD left `revision`: what was committed there since is not part of the change.

        None if `revision` is the current branch, and that has no commit yet.
        """
        branch = _git(self.root, "branch", "--show-current").stdout.decode().strip()
        is_unborn = _git(self.root, "rev-parse", "--verify", "--quiet", "HEAD").returncode
        if is_unborn and revision in ("HEAD", "@", branch):
            return None
        commit = self.commit(revision)
        return _git(self.root, "merge-base", commit, "HEAD").stdout.decode().strip() or commit

    def subject(self, commit: str) -> str:
        return self._read("log", "-1", "--no-show-signature", "--format=%s", commit).strip()

    def history(self, good: str, bad: str) -> dict[str, list[str]]:
        """The parents of each commit that `bad` has and `good` lacks; parents come first."""
        listed = self._read("rev-list", "--parents", "--topo-order", "--reverse", bad, f"^{good}")
        return {commit: parents for commit, *parents in map(str.split, listed.splitlines())}

    def changed_files(self, commit: str, exported: Path) -> frozenset[Path]:
        """Files that differ from `commit`'s: committed, staged, edited, untracked or deleted."""
        names = self._names("diff", "--name-only", "--no-renames", "-z", commit, "--")
        names += self._names("ls-files", "-z", "--others", "--exclude-standard")
        return frozenset(
            (self.root / name).resolve()
            for name in names
            if not _same_file(self.root / name, exported / name)
        )

    def export(self, commit: str, folder: Path) -> None:
        """Write a commit's files under `folder`, by way of an index of its own."""
        folder.mkdir(parents=True)
        index = folder.with_name(f"{folder.name}.index")
        self._read("read-tree", commit, index=index)
        self._read("checkout-index", "--all", f"--prefix={folder}/", index=index)
        for entry in self._names("ls-tree", "-r", "-z", commit):
            mode, name = entry.split(" ", 1)[0], entry.split("\t", 1)[1]
            if mode == _LINK and (folder / name).is_symlink():
                self._repoint(folder, name)
            elif mode == _SUBMODULE and (self.root / name).is_dir():
                shutil.rmtree(folder / name, ignore_errors=True)
                (folder / name).symlink_to(self.root / name)
        self._share_ignored(folder)

    def _repoint(self, folder: Path, name: str) -> None:
        """A link into the working tree would lead to the new code, and one out of it nowhere."""
        link = folder / name
        target = Path(os.path.normpath((self.root / name).parent / link.readlink()))
        inside = target.is_relative_to(self.root)
        link.unlink()
        link.symlink_to(folder / target.relative_to(self.root) if inside else target)

    def _share_ignored(self, folder: Path) -> None:
        """No commit has what is built or fetched, such as `_version.py`, yet imports need it."""
        options = "-z", "--others", "--ignored", "--exclude-standard", "--directory"
        for name in self._names("ls-files", *options):
            link = folder / name
            is_inside = link.parent.resolve().is_relative_to(folder.resolve())
            if is_inside and "__pycache__" not in name and not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(self.root / name)

    def _names(self, *arguments: str) -> list[str]:
        return self._read(*arguments).split("\0")[:-1]

    def _read(self, *arguments: str, index: Path | None = None) -> str:
        done = _git(self.root, *arguments, index=index)
        if done.returncode:
            raise LeeboardError(
                f"git {arguments[0]} failed: {_complaint(done)}", "see git's message"
            )
        return os.fsdecode(done.stdout)


def _git(
    folder: Path, *arguments: str, index: Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    git = find_tool("git", purpose="comparing commits", package="git")
    environment = os.environ | {"GIT_OPTIONAL_LOCKS": "0", "GIT_LFS_SKIP_SMUDGE": "1"}
    if index is not None:
        environment["GIT_INDEX_FILE"] = str(index)
    settings = [part for setting in _SETTINGS for part in ("-c", setting)]
    return subprocess.run(
        [git, *settings, *arguments],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip().partition("\n")[0]


def _same_file(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)
