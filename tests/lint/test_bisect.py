import random

import pytest

from leeboard import LeeboardError
from leeboard.lint.bisection import narrow
from tests.lint.scratch import FIFO, FLOAT_FIFO, FLOAT_LINE, RELU, SOUND, document, found, run

pytestmark = pytest.mark.needs("git")
CRASHING = RELU.format(slip="node.input[7]")


def test_the_commit_is_found_among_thirty_past_those_that_cannot_be_imported(repo):
    commits = []
    for number in range(30):
        source = FLOAT_FIFO if number >= 19 else FIFO
        broken = "import absent\n" * (number in (13, 14, 15, 22))
        commits.append(repo.commit({"fifo.py": f"{source}# {number}\n{broken}"}))
    repo.write({"fifo.py": "uncommitted"})
    before = repo.state()
    status, report = document(
        "bisect", "fifo:insert_fifo", "--good", commits[0], "--bad", "HEAD", "--examples", 12
    )
    assert (status, report["first_bad_commit"], report["untestable_before"]) == (1, commits[19], [])
    assert "skipped" in report["tested"].values() and len(report["tested"]) <= 9
    assert found(report)[0] == ("dtype-drift", f"fifo.py:{FLOAT_LINE}")
    assert repo.state() == before


def test_a_skipped_commit_just_before_the_first_bad_one_is_named(repo):
    good, unknown, bad = (repo.commit({"relu.py": text}) for text in (SOUND, "def (", CRASHING))
    _, report = document("bisect", "relu", "--good", good, "--bad", bad, *repo.only())
    assert (report["first_bad_commit"], report["untestable_before"]) == (bad, [unknown])


def test_ends_that_are_not_as_claimed_are_told(repo):
    first, second, third = (repo.commit({"relu.py": text}) for text in (CRASHING, CRASHING, SOUND))
    status, report = document("bisect", "relu", "--good", first, "--bad", third, *repo.only())
    assert (status, report["first_bad_commit"]) == (0, None)
    with pytest.raises(LeeboardError, match="already has each fault"):
        run("bisect", "relu", "--good", first, "--bad", second, *repo.only())
    with pytest.raises(LeeboardError, match="name the older one as --good"):
        run("bisect", "relu", "--good", second, "--bad", first)


@pytest.mark.parametrize("seed", range(20))
def test_narrowing_follows_merges(seed):
    rng = random.Random(seed)
    history = {"0": []}
    for n in range(1, 40):
        history[str(n)] = rng.sample(list(history), min(n, rng.choice((1, 1, 2))))
    history["tip"] = list(history)
    culprit = rng.choice(list(history))
    bad = {culprit}
    for commit, parents in history.items():
        bad |= {commit} if bad.intersection(parents) else set()
    assert narrow(history, lambda commit: "bad" if commit in bad else "good") == [culprit]
