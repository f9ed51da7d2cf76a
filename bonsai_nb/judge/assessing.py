"""Works out each node's verdict from the results on record for the present check. Runs nothing."""

from dataclasses import replace
from typing import get_args

from bonsai_nb.core.activities import REPRODUCE, TESTS
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.check import COMMAND, Check, Objection, ObjectionKind, Result, Role
from bonsai_nb.core.paths import ONLY_DIFFERS, is_added
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.core.tree import Tree
from bonsai_nb.judge import notebooks, protected, verdict
from bonsai_nb.judge.stale import changes_dependencies
from bonsai_nb.judge.verdict import Verdict
from bonsai_nb.run.reporters import has_steps_after_tests

_ABOUT_TESTS = (
    "edits tests",
    "same answer",
    "gives the value",
    "loosens",
)  # the user may accept these
_NOT_RUN = ("old build", "installed copy")


def reproduction_of(branch: Branch) -> Branch | None:
    """The node, at or above this one, that added a test for the issue."""
    found = (b for b in branch.lineage() if b.activity is REPRODUCE)
    return next((b for b in found if not b.provenance.problem), None)


def added_by(branch: Branch) -> list[str]:
    inherited = branch.parent.changes if branch.parent else {}
    return [path for path in branch.changes if is_added(path) and path not in inherited]


def _brought_by(branch: Branch) -> list[str]:
    """A node's new tests, and for a reproduction the files that came with them."""
    inherited = branch.parent.changes if branch.parent else {}
    new = [path for path in branch.changes if path not in inherited]
    return new if branch.activity is REPRODUCE else added_by(branch)


class Assessor:
    def __init__(self, tree: Tree, check: Check, environment: str | None = None):
        """Results from another `environment` are stale. With None, all on record count."""
        self.tree = tree
        self.check = check
        self.environment = environment
        self._verdicts: dict[Branch, tuple[tuple[Result | None, ...], Verdict]] = {}
        self._judged: dict[Branch, tuple[dict[str, Role], Snapshot]] = {}
        self._actions = -1
        self._accepted: set[str] = set()
        self._waived: set[tuple[str, str]] = set()

    # What is judged

    def _follow_actions(self) -> None:
        if self._actions == self.tree.action_count:
            return
        self._actions, tree = self.tree.action_count, self.tree
        accepted = {action.node for action in tree.in_force("accept")}
        waived = {(tree.branches[a.node].planted.id, a.test) for a in tree.in_force("waive")}
        if (accepted, waived) != (self._accepted, self._waived):
            self._accepted, self._waived, self._verdicts, self._judged = accepted, waived, {}, {}

    def waived(self, branch: Branch) -> set[str]:
        self._follow_actions()
        return {test for root, test in self._waived if root == branch.planted.id}

    def vouched_for(self, branch: Branch) -> Branch:
        """The nearest node whose tests the user stands behind: an accepted one, or the root."""
        self._follow_actions()
        if not self._accepted:
            return self.tree.root(branch)
        return next(b for b in branch.lineage() if b.uid in self._accepted or not b.parent)

    def _roles(self, branch: Branch) -> dict[str, Role]:
        """What the failing runs showed about files whose names mislead."""
        if all(map(is_added, branch.changes)):
            return {}
        origins = filter(None, [self.tree.root(branch), reproduction_of(branch)])
        results = filter(None, (self.result(origin) for origin in origins if origin is not branch))
        return {path: role for result in results for path, role in result.roles.items()}

    def judged(self, branch: Branch) -> Snapshot:
        """The node's code, with the tests and test configuration that it started from."""
        self._follow_actions()
        roles = self._roles(branch)
        if branch not in self._judged or self._judged[branch][0] != roles:
            self._judged[branch] = roles, self._without_test_edits(branch, roles)
        return self._judged[branch][1]

    def _without_test_edits(self, branch: Branch, roles: dict[str, Role]) -> Snapshot:
        def is_test(path: str) -> bool:
            main = branch.planted.main
            return is_added(path) or protected.is_protected(path, self.check, main, roles)

        vouched = self.vouched_for(branch)
        changes = {path: file for path, file in branch.changes.items() if not is_test(path)}
        changes |= {path: file for path, file in vouched.changes.items() if is_test(path)}
        for ancestor in branch.lineage():
            if ancestor.depth > vouched.depth and ancestor.activity.adds_tests:
                changes |= {path: ancestor.changes[path] for path in _brought_by(ancestor)}
        return self.tree.base(branch).changed(changes)

    def changed_paths(self, branch: Branch) -> list[str]:
        """Where what is judged differs from the root, our own tests aside."""
        judged, base = self.judged(branch), self.tree.base(branch)
        paths = {*branch.changes, *self.vouched_for(branch).changes}
        paths -= {p for b in branch.lineage() if b.activity is REPRODUCE for p in _brought_by(b)}
        return sorted(p for p in paths if judged.get(p) != base.get(p) and not is_added(p))

    def forget(self, trial: Branch) -> None:
        self._judged.pop(trial, None)

    def edited_tests(self, branch: Branch) -> list[str]:
        """The files in which the node changes tests that the user has not accepted."""
        judged, own = self.judged(branch), self.tree.snapshot(branch)
        paths = {*branch.changes, *(branch.parent.changes if branch.parent else ())}
        whole = [path for path in paths if judged.get(path) != own.get(path)]
        objections = self.objections(branch, self.result(branch))
        inside = [found.path for found in objections if found.kind in _ABOUT_TESTS]
        return sorted({*whole, *inside})

    def objections(self, branch: Branch, after: Result | None) -> list[Objection]:
        """Those that count, the gravest first."""
        base, vouched = self.tree.base(branch), self.vouched_for(branch)
        before, judged = self.tree.snapshot(vouched), self.judged(branch)
        found = [
            Objection("syntax error", path)
            for path in self.changed_paths(branch)
            if protected.breaks_syntax(path, before.get(path), judged.get(path))
        ]
        aside = self.set_aside(branch)
        recorded = after.objections.get(vouched.digest, ()) if after else ()
        found += [objection for objection in recorded if objection.test not in aside]
        found += [
            Objection("dependencies", path)
            for path, file in branch.changes.items()
            if changes_dependencies(path, base.get(path), file)
            and file != vouched.changes.get(path)
        ]
        return sorted(found, key=lambda objection: get_args(ObjectionKind).index(objection.kind))

    def is_examined(self, branch: Branch, after: Result) -> bool:
        """Whether this result has been compared with the failure that it is to mend."""
        is_exempt = self.environment is None or branch.reduced or not self.changed_paths(branch)
        return bool(is_exempt) or self.vouched_for(branch).digest in after.objections

    # Results and verdicts

    def result(self, branch: Branch) -> Result | None:
        return None if branch.provenance.problem else self.recorded(self.judged(branch).digest)

    def own_result(self, branch: Branch) -> Result | None:
        """The result under the node's own edits to the tests, if it made any."""
        return self.recorded(branch.digest) if branch.digest != self.judged(branch).digest else None

    def recorded(self, digest: str) -> Result | None:
        result = self.tree.results.get((self.check.digest, digest))
        return result if result and self.environment in (None, result.environment) else None

    def verdict(self, branch: Branch) -> Verdict:
        relatives = (branch, branch.parent, self.tree.root(branch), reproduction_of(branch))
        inputs = tuple(self.result(relative) if relative else None for relative in relatives)
        known = self._verdicts.get(branch)
        if not known or any(a is not b for a, b in zip(known[0], inputs, strict=True)):
            known = self._verdicts[branch] = inputs, self.assess(branch, inputs[0])
        return known[1]

    def set_aside(self, branch: Branch) -> set[str]:
        """The tests that say nothing about this node."""
        aside, reproduction = self.waived(branch), reproduction_of(branch)
        # Added tests that failed from the start are a model's guess, which binds no fix.
        for writer in (b for b in branch.lineage() if b.activity is TESTS):
            if writer is not branch and (result := self.result(writer)):
                theirs = tuple(added_by(writer))
                aside.update(test for test in result.failing if test.startswith(theirs))
        shown = reproduction and self.result(reproduction)
        root = self.result(self.tree.root(branch))
        if reproduction and shown and root:
            # The reproduction is the target. The user's own is taken at its word.
            aside.update(root.failing if not verdict.unusable_baseline(root) else ())
            aside.update(shown.doubts if reproduction.provenance.model else ())
        return aside

    def assess(self, branch: Branch, after: Result | None) -> Verdict:
        """The verdict that this result would give. A PASS or a REPRODUCED must not be luck."""
        found = self.at_first_sight(branch, after)
        if after and self._needs_second_run(branch, after, found):
            return verdict.unconfirmed(found)
        return found

    def lacks_a_run(self, branch: Branch) -> bool:
        after = self.result(branch)
        if after is None:
            return True
        if self.verdict(branch).name not in ("UNCHECKED", "INCONCLUSIVE"):
            return False
        return self._needs_second_run(branch, after, self.at_first_sight(branch, after))

    def _needs_second_run(self, branch: Branch, after: Result, found: Verdict) -> bool:
        if not branch.parent or branch.reduced or found.name not in ("PASS", "REPRODUCED"):
            return False
        failure = self.result(reproduction_of(branch) or self.tree.root(branch))
        is_unsure = failure is not None and failure.runs < 2 and failure.ending == "finished"
        return after.runs < 2 or is_unsure or not self.is_examined(branch, after)

    def at_first_sight(self, branch: Branch, after: Result | None) -> Verdict:
        activity = branch.activity
        if problem := branch.provenance.problem:
            return Verdict("INCONCLUSIVE" if activity.shows_the_bug else "INVALID", problem)
        if branch.reduced:
            return self._assess_reduced(branch, after)
        before, aside = self._baseline(branch), self.set_aside(branch)
        if not self.check and not (before and after):
            return Verdict("UNCHECKED", "There is no check.")
        if before is None or after is None:
            return Verdict("UNCHECKED", "It has not been run yet.")
        parent = self.result(branch.parent) if branch.parent else None
        if activity is REPRODUCE and parent:
            (path,) = added_by(branch)
            return verdict.judge_reproduction(
                parent, after.only(lambda test: test.startswith(path))
            )
        is_fix = not activity.keeps_behaviour
        if self.check.outputs:
            return self._assess_notebook(branch, before, after, aside)
        if branch.planted.source == "cell" and (why := verdict.first_obstacle(after, aside)):
            return Verdict("UNCHECKED", why)
        if not self.check:
            if parent and not is_fix and (changed := verdict.changed_behaviour(parent, after)):
                return changed
            return verdict.judge_unchecked(before, after, is_root=not branch.parent)
        if self.check.by_model:
            return verdict.judge_by_model(after, self.check.by_model)
        if not branch.parent:
            return verdict.judge_root(after, aside)
        if is_fix:
            found = verdict.judge_fix(before, after, aside)
            targets = [test for test in before.failing if test not in aside]
            if found.name == "PASS" and all(test.endswith(ONLY_DIFFERS) for test in targets):
                found = verdict.only_differs()
        elif parent is None:
            return Verdict("UNCHECKED", "Its parent has not been run yet.")
        else:
            found = verdict.judge_change(before, parent, after, aside)
            has_run = after.covered and set(after.named("passed")) - parent.tests.keys()
            if found.name == "PASS" and added_by(branch) and not has_run:
                return Verdict("UNCHECKED", "The new tests never run the code.")
        return self._unless_tampered(branch, before, after, found)

    def _assess_notebook(
        self, branch: Branch, before: Result, after: Result, aside: set[str]
    ) -> Verdict:
        if not branch.parent:
            return notebooks.judge_saved(after, aside)
        for dropped in (o for o in self.objections(branch, after) if o.kind == "removes"):
            place = f"{dropped.path}:{dropped.line}"
            return Verdict("FAIL", f"It drops the work of {place}, or types in its result.")
        unproven = notebooks.unproven(self.tree.base(branch), branch.changes, after)
        found = notebooks.judge_mended(before, after, aside, unproven)
        return self._unless_tampered(branch, before, after, found)

    def _assess_reduced(self, branch: Branch, full: Result | None) -> Verdict:
        assert branch.reduced
        if branch.reduced.check != self.check.digest:
            return Verdict("UNCHECKED", "It was reduced under another check.")
        if not full or not set(full.failing) - self.set_aside(branch):
            return Verdict("UNCHECKED", "The code that it was cut from is not known to fail now.")
        return Verdict(
            "REPRODUCED" if branch.reduced.is_final else "UNCHECKED", branch.reduced.summary
        )

    def _baseline(self, branch: Branch) -> Result | None:
        """The root's result with any reproduction's, less the tests that an accepted edit removed."""
        before = self.result(self.tree.root(branch))
        if before and (reproduction := reproduction_of(branch)) and reproduction is not branch:
            shown = self.result(reproduction)
            before = (
                replace(before, tests=shown.only(is_added).tests | before.tests) if shown else None
            )
        vouched = self.vouched_for(branch)
        theirs = self.result(vouched) if vouched.parent else None
        if not (before and theirs and theirs.ending == "finished"):
            return before
        kept = {COMMAND, *before.named("error"), *theirs.tests} - set(theirs.named("skipped"))
        return before.only(kept.__contains__)

    def _unless_tampered(
        self, branch: Branch, before: Result, after: Result, found: Verdict
    ) -> Verdict:
        for objection in self.objections(branch, after):
            is_unchanged = after.failing == before.failing and after.ending == "finished"
            is_not_run = objection.kind in _NOT_RUN and is_unchanged
            if (
                found.name == "PASS"
                or is_not_run
                or objection.kind in ("syntax error", "edits tests")
            ):
                found = verdict.objected(objection)
                break
        if (
            found.name == "PASS"
            and has_steps_after_tests(self.check.argv, self.tree.base(branch))
            and after.only(lambda t: t != COMMAND and not is_added(t)).failing
        ):
            why = "the command stops at a test that failed before, so its later steps did not run"
            return Verdict("PARTIAL", f"{found.reason[:-1]}, but {why}.")
        if branch.digest != self.judged(branch).digest:
            left_out = f"its edits to {', '.join(self.edited_tests(branch))} were left out."
            return found._replace(reason=f"{found.reason[:-1]}; {left_out}")
        return found
