"""Grows children on a node: a move proposes, the tree records, and the judge runs each at once."""

from __future__ import annotations

import threading
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from bonsai_nb.analysis.locate import locate
from bonsai_nb.core import limits
from bonsai_nb.core.check import Check
from bonsai_nb.core.config import Settings
from bonsai_nb.core.edits import text_of, unified_diff
from bonsai_nb.core.errors import CheckError, EditError, InputError, ModelError
from bonsai_nb.core.events import Noted
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.core.tree import Branch, Candidate
from bonsai_nb.core.verdict import BEST_FIRST, first_obstacle, is_added
from bonsai_nb.fixing import reduced, reproducing, tests
from bonsai_nb.fixing.ask import ask
from bonsai_nb.fixing.prompts import Brief, build_prompt
from bonsai_nb.fixing.search import Search
from bonsai_nb.models.choose import HOW_TO_CHOOSE, SEARCH, choose_model
from bonsai_nb.models.replies import fenced, split_reasoning
from bonsai_nb.session.assessing import KEEPS_BEHAVIOUR
from bonsai_nb.session.judge import Judge

if TYPE_CHECKING:
    from bonsai_nb.session.session import Session

_MORE = "Raise n for more."


def require_count(n: int) -> None:
    if type(n) is not int or not 1 <= n <= limits.BRANCHES:
        raise InputError(f"n must be a whole number from 1 to {limits.BRANCHES}.")


@dataclass
class Growth:
    """One request for `count` children of `parent`."""

    session: Session
    parent: Branch
    activity: str
    count: int
    given_hint: str | None
    settings: Settings
    job: Job
    retry_of: Branch | None = None  # a sibling whose shortcoming is fed back
    is_quiet: bool = False

    def __post_init__(self) -> None:
        require_count(self.count)
        self.tree, self.hint = self.session.tree, str(self.given_hint or "").strip()

    @property
    def judge(self) -> Judge:
        return self.session.judge

    def say(self, text: str) -> None:
        if not self.is_quiet and self.activity != "reproduce":
            self.session.say(text)

    def grow(self) -> list[Branch]:
        if self.settings.model == SEARCH and self.activity == "fix":
            return self._search()
        return self._ask()

    def _key(self, part: object) -> str:
        """Leaves out the failure's text, which has times and addresses that vary between runs."""
        call = (self.parent.uid, self.activity, self.hint, *self.session.call_context)
        after = self.retry_of and self.retry_of.uid
        return "" if self.job.clicked else fingerprint(call, after, self.settings.model, part)

    def _get_ready(self) -> None:
        self.tree.require_room(self.parent, self.count)
        self.judge.require_runnable(self.parent)
        self.session.catch_up(self.job)
        root = self.judge.result(self.tree.root(self.parent))
        is_target = self.activity != "reproduce"  # else the tests that already fail are set aside
        if why := is_target and root and first_obstacle(root, self.judge.set_aside(self.parent)):
            raise CheckError(f"{why} Or set that test aside with waive(name).")

    # With a model

    def _ask(self) -> list[Branch]:
        model, tree, job = choose_model(self.settings), self.tree, self.job
        keys = [self._key(index) for index in range(self.count)]
        known = {i: tree.by_key[key].id for i, key in enumerate(keys) if key in tree.by_key}
        grown = {index: tree.branches[uid] for index, uid in known.items()}
        due = [index for index in range(self.count) if index not in grown]
        if not due:
            self.say(f"{self._tally(list(grown.values()))}, from the record. {_MORE}")
            return list(grown.values())

        self._get_ready()
        is_open = self.parent.parent or self.judge.verdict(self.parent).name == "PASS"
        if self.activity in KEEPS_BEHAVIOUR and not is_open:
            raise InputError("Fix comes first: this opens up on a root only when its check passes.")
        capacity = model.connect(job)
        brief, read = self._brief(), None
        if self.activity == "reproduce":
            suspects = locate(brief.snapshot, brief.issue)
            path, answer = reproducing.answer_form(
                brief.snapshot, suspects[0].path if suspects else "a.py"
            )
            brief = replace(brief, answer=answer, result=None)
            read = partial(reproducing.read_test, path=path, snapshot=brief.snapshot)
        if self.activity == "tests":
            path = tests.new_test_path(brief.snapshot, brief.main)
            brief = replace(brief, answer=tests.answer_form(path, brief.snapshot, brief.main))
            read = partial(tests.read_tests, path=path, snapshot=brief.snapshot, main=brief.main)
        excerpts = self.parent.reduced.excerpts() if self.parent.reduced else {}
        if excerpts and self.activity == "fix":
            full, brief = brief.snapshot, reduced.narrowed(brief, excerpts)
            prompt = build_prompt(brief, capacity.context)
            read = partial(reduced.carried, full=full, excerpts=excerpts, shown=prompt.shown)
        else:
            prompt = build_prompt(brief, capacity.context)
        # A click goes on where its siblings left off, so that it tries other strategies.
        siblings = sum(c.provenance.activity == self.activity for c in self.parent.children)
        offset = siblings if job.clicked or self.retry_of else 0
        turn, failures = threading.Semaphore(capacity.parallel), list[ModelError]()

        def branch(index: int) -> None:
            step = f"branch {index + 1}"
            try:
                with turn:
                    job.stop_if_cancelled()
                    candidate = ask(model, brief, prompt, index + offset, job, step, read)
                # Recorded before it is run: the reply is what cannot be had again for free.
                grown[index] = tree.grow(self.parent, candidate, keys[index])
                job.progress(step, "running the check")
                self.judge.run(grown[index], job)
            except ModelError as error:
                failures.append(error)
            finally:
                job.progress(step, None)

        for index in due:
            job.progress(f"branch {index + 1}", "waiting")
        job.map(branch, due, capacity.parallel + self.judge.runner.width)
        if not grown:
            raise failures[0]
        branches = [grown[index] for index in sorted(grown)]
        notes = [f"{self._tally(branches)}.", *{b.provenance.warning for b in branches}]
        if failures:
            notes.append(f"{len(failures)} more gave no reply. {failures[0]}")
        self._note(" ".join(filter(None, notes)))
        return branches

    def write_check(self) -> Check:
        """For code that has no check: the model's tests of what the code is meant to do."""
        main = self.parent.planted.main
        if not main or not main.endswith(".py"):
            raise InputError("A model can write the check for one Python file or cell only.")
        model = choose_model(self.settings)
        self._get_ready()
        answer = tests.answer_form(main, self.tree.snapshot(self.parent), main)
        intent = "The code has a bug, so test what it is meant to do, not what it does."
        brief = replace(self._brief(), activity="tests", answer=f"{intent} {answer}")
        prompt = build_prompt(brief, model.connect(self.job).context)
        reply = ask(model, brief, prompt, 0, self.job, "tests", lambda _: {}).provenance.reply
        try:
            code = text_of(main, brief.snapshot[main])
            source = tests.python_tests(split_reasoning(reply)[1], code)[0].lstrip("\n")
        except EditError as error:
            raise ModelError(f"{model.name} wrote no check. {error}") from None
        return Check(source, setup=self.judge.check.setup, by_model=model.name)

    def _brief(self) -> Brief:
        parent, tree, attempt = self.parent, self.tree, ""
        verdict = self.judge.verdict(parent)
        source = next(b for b in parent.lineage() if not b.provenance.problem)
        snapshot = self.judge.judged(source)
        if self.retry_of:
            tried = self.retry_of.provenance.reply[-3000:]
            attempt = f"An earlier reply was:\n{fenced(tried)}\nIt was of no use. {self.judge.verdict(self.retry_of).reason}"
        elif verdict.name == "INVALID":
            attempt = f"The last reply could not be used. {verdict.reason}"
        elif parent.parent and verdict.name in ("FAIL", "PARTIAL"):
            paths = [path for path in parent.changes if not is_added(path)]
            diff = unified_diff(tree.base(parent), snapshot, paths).decode(errors="replace")
            tried = fenced(diff[:3000], "diff")
            attempt = f"This change is in the code above:\n{tried}\nIt fell short. {verdict.reason}"
        result, aside = self.judge.result(source), self.judge.set_aside(parent)
        return Brief(
            self.activity,
            snapshot,
            parent.planted.main,
            self.judge.check,
            result and result.only(lambda test: test not in aside),
            self.hint,
            self.session.instructions,
            attempt,
            issue=str(self.session.issue or ""),
        )

    # With no model

    def _search(self) -> list[Branch]:
        tree, judge, parent, key = self.tree, self.judge, self.parent, self._key(self.count)
        if isinstance(earlier := tree.by_key.get(key), Noted):
            self.say(f"From the record: {earlier.text} {_MORE}")
            return [tree.branches[uid] for uid in earlier.nodes]
        self._get_ready()
        result, aside = judge.result(parent), judge.set_aside(parent)
        targets = [t for t in result.failing if t not in aside] if result else []
        if not result or not targets:
            why = "nothing fails here" if judge.check and result else "it needs a check that fails"
            self.say(f"The search has nothing to go on: {why}. {HOW_TO_CHOOSE}")
            return []

        def twin(candidate: Candidate) -> Branch | None:
            digest = tree.snapshot(parent).changed(candidate.changes).digest
            return next((child for child in parent.children if child.digest == digest), None)

        search = Search(
            judge.judged(parent), result, targets, judge.runner, self.job, self.count, self.hint
        )
        if self.job.clicked:  # a click asks for more than is there already
            search.is_known = lambda candidate: twin(candidate) is not None
        found: list[Branch] = []
        for candidate in search:
            self.job.progress("search", f"confirming fix {len(found) + 1} with a full run")
            if judge.holds_up(parent, candidate, self.job):
                found.append(twin(candidate) or tree.grow(parent, candidate))
                search.kept += 1
        edits = f"{search.tried:,} edit{'s' * (search.tried != 1)}"
        tried = f"The search tried {edits} in {search.screening_seconds:.1f} s"
        other = " new" * bool(self.job.clicked and parent.children)
        nothing = f"{tried} and found no{other} fix ({search.ending}). {HOW_TO_CHOOSE}"
        self._note(f"{tried}: {self._tally(found)}." if found else nothing, key, found)
        return found

    def _note(self, text: str, key: str = "", nodes: list[Branch] | None = None) -> None:
        self.tree.add(Noted(text=text, key=key, nodes=[node.uid for node in nodes or ()]))
        self.say(text)

    def _tally(self, branches: list[Branch]) -> str:
        counts = Counter(self.judge.verdict(branch).name for branch in branches)
        return ", ".join(f"{counts[name]} {name}" for name in BEST_FIRST if counts[name])
