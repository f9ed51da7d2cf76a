"""Which node is best: by verdict, then agreement between branches, then the smaller diff."""

from collections import Counter
from functools import lru_cache

from bonsai_nb.analysis.locate import frames_in
from bonsai_nb.analysis.syntax import meaning
from bonsai_nb.core.edits import differences, lines_of, text_of
from bonsai_nb.core.snapshot import File, fingerprint
from bonsai_nb.core.tree import Branch
from bonsai_nb.core.verdict import BEST_FIRST
from bonsai_nb.session.assessing import KEEPS_BEHAVIOUR, SHOWS_THE_BUG
from bonsai_nb.session.judge import Judge


def ranked(branches: list[Branch], judge: Judge) -> list[Branch]:
    changed = [b for b in branches if b.parent and b.provenance.activity not in SHOWS_THE_BUG]
    votes = Counter(map(_meaning, changed))

    def order(branch: Branch) -> tuple[object, ...]:
        base, result = judge.tree.base(branch), judge.result(branch)
        return (
            BEST_FIRST.index(judge.verdict(branch).name),
            # A step on the agent's way may pass already, with the task half done.
            branch in judge.tree.run_of and judge.tree.run_of[branch].branch_after() is not branch,
            # A fix stays best when work is grown on it, or `best.refactor()` would never replay.
            sum(ancestor.provenance.activity in KEEPS_BEHAVIOUR for ancestor in branch.lineage()),
            not judge.check and dodges_failure(branch, judge),
            -len(result.named("passed")) if result and judge.check.by_model else 0,
            -votes[_meaning(branch)],
            sum(_size(path, base.get(path), file) for path, file in branch.changes.items()),
            branch.id,
        )

    return sorted(changed, key=order)


def dodges_failure(branch: Branch, judge: Judge) -> bool:
    """Whether the node just deletes, or silences, the line that raised."""
    base, before = judge.tree.base(branch), judge.result(judge.tree.root(branch))
    frames = frames_in("\n".join(before.messages.values()), branch.changes) if before else []
    for path, number, _ in frames:
        file = branch.changes[path]
        old = lines_of(text_of(path, base[path])) if path in base else []
        new = lines_of(text_of(path, file)) if file else []
        for start, end, new_start, new_end in differences(old, new):
            added = [line.partition("#")[0].strip() for line in new[new_start:new_end]]
            is_gone = set(added) <= {"", "pass", "..."}
            is_silenced = "pass" in added and any(line.startswith("except") for line in added)
            if start < number <= end and (is_gone or is_silenced):
                return True
    return False


def _meaning(branch: Branch) -> str:
    return fingerprint(sorted(_file_meaning(*change) for change in branch.changes.items()))


@lru_cache(maxsize=50_000)
def _file_meaning(path: str, file: File | None) -> str:
    return fingerprint(path, file and meaning(path, text_of(path, file)))


@lru_cache(maxsize=50_000)
def _size(path: str, old: File | None, new: File | None) -> int:
    before, after = (file.data.splitlines() if file else [] for file in (old, new))
    return sum(max(b - a, d - c) for a, b, c, d in differences(before, after))
