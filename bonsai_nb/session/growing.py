"""Grows children on a node: a move proposes, the tree records, and the judge runs each at once."""

import threading
from collections import Counter
from dataclasses import replace
from functools import partial
from operator import setitem

from bonsai_nb.core import limits
from bonsai_nb.core.activities import FIX, TESTS, Activity
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.check import Check
from bonsai_nb.core.config import Settings
from bonsai_nb.core.controls import CHOOSE_MODEL, MORE_BRANCHES, WAIVE
from bonsai_nb.core.edits import text_of, unified_diff
from bonsai_nb.core.errors import CheckError, EditError, InputError, ModelError
from bonsai_nb.core.events import AnyEvent, Noted
from bonsai_nb.core.job import Job
from bonsai_nb.core.paths import is_added
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.core.text import counted, fenced
from bonsai_nb.fix import tests
from bonsai_nb.fix.ask import ask
from bonsai_nb.fix.prompts import Brief, build_prompt
from bonsai_nb.fix.recipes import RECIPES
from bonsai_nb.judge import answers
from bonsai_nb.judge.judge import Judge
from bonsai_nb.judge.verdict import BEST_FIRST, first_obstacle
from bonsai_nb.models.choose import SEARCH, choose_model
from bonsai_nb.models.replies import split_reasoning
from bonsai_nb.session import bisecting, node_values, questions, tracing, views
from bonsai_nb.session.searching import Searching, explained
from bonsai_nb.session.state import Caller, State


def require_count(n: int) -> None:
    if type(n) is not int or not 1 <= n <= limits.BRANCHES:
        raise InputError(f"n must be a whole number from 1 to {limits.BRANCHES}.")


def grow(
    caller: Caller,
    parent: Branch,
    activity: Activity,
    n: int,
    *,
    hint: str | None = None,
    model: str | None = None,
    write_tests: bool = False,
    retry_of: Branch | None = None,
) -> list[Branch]:
    state = caller.state
    state.require_present(parent)
    settings = state.settings(model)
    title = f"{activity.name.capitalize()} on node {parent.id}, by {settings.model}"
    with caller.job(title, is_slow=True) as job:
        growth = Growth(caller, parent, activity, n, settings, job, hint=hint, retry_of=retry_of)
        if write_tests and not state.judge.check:
            state.use_check(growth.write_check())
        known = len(state.tree.branches)
        grown = growth.grow()
        questions.keep_up(state, job, known)
        return grown


def repair(
    caller: Caller, parents: list[Branch], hint: str | None, model: str | None
) -> list[Branch]:
    """One more fix on each of these, side by side."""
    state = caller.state
    settings = state.settings(model)
    with caller.job(f"Repairs by {settings.model}", is_slow=True) as job:

        def one(parent: Branch) -> list[Branch]:
            try:
                return Growth(
                    caller, parent, FIX, 1, settings, job, hint=hint, is_quiet=True
                ).grow()
            except ModelError as error:
                state.tree.add(Noted(text=f"Node {parent.id} got no repair. {error}"))
                return []

        known = len(state.tree.branches)
        grown = [child for found in job.map(one, parents, 4) for child in found]
        questions.keep_up(state, job, known)
    verdicts = ", ".join(state.judge.verdict(branch).name for branch in grown)
    caller.say(f"Repairs: {verdicts or 'no reply; see the log'}.")
    return grown


def brief_for(
    state: State,
    parent: Branch,
    activity: Activity,
    hint: str = "",
    retry_of: Branch | None = None,
    job: Job | None = None,
) -> Brief:
    """What a model is told about a node. `RECIPES[activity].prompt` makes the prompt of it."""
    judge = state.judge
    source = next(b for b in parent.lineage() if not b.provenance.problem)
    snapshot = judge.judged(source)
    verdict = judge.verdict(parent)
    attempt = ""
    if retry_of:
        tried = fenced(retry_of.provenance.reply[-3000:])
        why = judge.verdict(retry_of).reason
        attempt = f"An earlier reply was:\n{tried}\nIt was of no use. {why}"
    elif verdict.name == "INVALID":
        attempt = f"The last reply could not be used. {verdict.reason}"
    elif parent.parent and verdict.name in ("FAIL", "PARTIAL"):
        paths = [path for path in parent.changes if not is_added(path)]
        diff = unified_diff(state.tree.base(parent), snapshot, paths).decode(errors="replace")
        tried = fenced(diff[:3000], "diff")
        attempt = f"This change is in the code above:\n{tried}\nIt fell short. {verdict.reason}"
    result = judge.whole_result(source)
    if given := answers.in_force(state.tree, parent):
        stated = fenced("\n".join(map(str, given)))
        hint = f"{hint}\nThe user says that these must hold:\n{stated}".lstrip()
    aside = judge.set_aside(parent)
    executed, usual = tracing.traced(state, source, job if activity is FIX else None)
    return Brief(
        activity=activity,
        task=RECIPES[activity].task,
        snapshot=snapshot,
        main=parent.planted.main,
        check=judge.check,
        result=result and result.only(lambda test: test not in aside),
        hint=hint,
        instructions=state.instructions,
        attempt=attempt,
        executed=executed,
        usual=usual,
        broken=tuple(views.broken_tests(state, source)),
        issue=str(state.issue or ""),
        regression=bisecting.clue(state) if activity is FIX else "",
        excerpts=parent.excerpts(),
        placeholders=state.tree.placeholders,
        crashes=node_values.crashes(state, source, job) if job and activity is FIX else {},
        is_cell=parent.planted.source == "cell",
    )


def fix_prompt(caller: Caller, branch: Branch) -> str:
    """Asks no server how much it can take, so a small context may cut more than this shows."""
    state = caller.state
    with caller.job(f"Reading the state of node {branch.id}") as job:
        state.judge.run(branch, job)
        brief = brief_for(state, branch, FIX, job=job)
    return RECIPES[FIX].prompt(brief, state.settings().context).text


class Growth:
    """One request for `count` children of `parent`."""

    def __init__(
        self,
        caller: Caller,
        parent: Branch,
        activity: Activity,
        count: int,
        settings: Settings,
        job: Job,
        *,
        hint: str | None = None,
        retry_of: Branch | None = None,
        is_quiet: bool = False,
    ):
        require_count(count)
        self.caller = caller
        self.state = caller.state
        self.tree = caller.state.tree
        self.parent = parent
        self.activity = activity
        self.count = count
        self.settings = settings
        self.job = job
        self.hint = str(hint or "").strip()
        self.retry_of = retry_of  # a sibling whose shortcoming is fed back
        self.is_quiet = is_quiet or activity.shows_the_bug

    @property
    def judge(self) -> Judge:
        return self.state.judge

    def say(self, text: str) -> None:
        if not self.is_quiet:
            self.caller.say(text)

    def grow(self) -> list[Branch]:
        if self.settings.model == SEARCH and self.activity is FIX:
            return self.caller.once(self._key(self.count), self._search, self._recall_search)
        return self._ask()

    def _key(self, part: object) -> str:
        """Leaves out the failure's text, which has times and addresses that vary between runs."""
        call = (self.parent.uid, self.activity.name, self.hint, *self.state.call_context)
        return fingerprint(call, self.retry_of and self.retry_of.uid, self.settings.model, part)

    def _get_ready(self) -> None:
        self.tree.require_room(self.parent, self.count)
        self.judge.require_runnable(self.parent)
        self.state.catch_up(self.job)
        root = self.judge.result(self.tree.root(self.parent))
        is_target = (
            not self.activity.shows_the_bug
        )  # else the tests that already fail are set aside
        if why := is_target and root and first_obstacle(root, self.judge.set_aside(self.parent)):
            can_waive = not self.state.project.cells  # later cells need that one's values
            raise CheckError(f"{why} Or {WAIVE}." if can_waive else why)

    # With a model

    def _ask(self) -> list[Branch]:
        model = choose_model(self.settings)
        tree = self.tree
        job = self.job
        grown: dict[int, Branch] = {}
        due: dict[int, str] = {}  # the key to grow each under

        def recall(index: int, event: AnyEvent) -> None:
            grown[index] = tree.branches[event.id]

        for index in range(self.count):
            self.caller.once(self._key(index), partial(setitem, due, index), partial(recall, index))
        if not due:
            self.say(f"{self._tally(list(grown.values()))}, from the record. {MORE_BRANCHES}")
            return list(grown.values())

        self._get_ready()
        is_open = self.parent.parent or self.judge.verdict(self.parent).name == "PASS"
        if self.activity.keeps_behaviour and not is_open:
            raise InputError("Fix comes first: this opens up on a root only when its check passes.")
        capacity = model.connect(job)
        recipe = RECIPES[self.activity]
        brief = brief_for(self.state, self.parent, self.activity, self.hint, self.retry_of, job)
        prompt = recipe.prompt(brief, capacity.context)
        # New work goes on where its siblings left off, so that it tries other strategies.
        siblings = sum(child.activity is self.activity for child in self.parent.children)
        offset = siblings if self.retry_of or not self.caller.replay else 0
        turn = threading.Semaphore(capacity.parallel)
        failures: list[ModelError] = []

        def branch(index: int) -> None:
            step = f"branch {index + 1}"
            try:
                with turn:
                    job.stop_if_cancelled()
                    candidate = ask(
                        model, recipe, brief, prompt, index=index + offset, job=job, step=step
                    )
                # Recorded before it is run: the reply is what cannot be had again for free.
                grown[index] = tree.grow(self.parent, candidate, due[index])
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
        brief = replace(
            brief_for(self.state, self.parent, TESTS, self.hint), answer=f"{intent} {answer}"
        )
        prompt = build_prompt(brief, model.connect(self.job).context)
        recipe = replace(RECIPES[TESTS], read_reply=lambda *_: {})
        reply = ask(
            model, recipe, brief, prompt, index=0, job=self.job, step="tests"
        ).provenance.reply
        try:
            code = text_of(main, brief.snapshot[main])
            source = tests.python_tests(split_reasoning(reply)[1], code)[0].lstrip("\n")
        except EditError as error:
            raise ModelError(f"{model.name} wrote no check. {error}") from None
        return Check(source, setup=self.judge.check.setup, by_model=model.name)

    # With no model

    def _recall_search(self, event: AnyEvent) -> list[Branch]:
        assert isinstance(event, Noted)
        branches = [self.tree.branches[uid] for uid in event.nodes]
        # The verdicts are counted again, as the check may have changed since.
        found, *more = event.text.split("\n")
        lead = self._tally(branches) + "." if branches else found
        self.say("\n".join([f"From the record: {lead} {MORE_BRANCHES}", *more]))
        return branches

    def _search(self, key: str) -> list[Branch]:
        self._get_ready()
        search = Searching(self.state, self.job, self.count, self.hint, not self.caller.replay)
        scope = search.scope(self.parent)
        if not scope:
            self.say(f"{search.why_not(self.parent)} {CHOOSE_MODEL}")
            return []
        has_children = bool(self.parent.children)
        found = search.run(self.parent, scope)
        tried = f"The search tried {counted(found.tried, 'edit')} in {found.seconds:.1f} s"
        lines = [f"{tried}: {self._tally(found.branches)}."] if found.branches else []
        if found.unmended:
            lead = "It gets further, but has no fix for" if lines else "The search has no fix for"
            lines += [f"{lead} {explained(found.unmended, self.state)}", CHOOSE_MODEL]
        elif not lines:
            other = " new" if has_children and not self.caller.replay else ""
            ending = f" ({found.ending})" if found.ending else ""
            lines = [f"{tried} and found no{other} fix{ending}. {CHOOSE_MODEL}"]
        self._note("\n".join(lines), key, found.branches)
        return found.branches

    def _note(self, text: str, key: str = "", nodes: list[Branch] | None = None) -> None:
        self.tree.add(Noted(text=text, key=key, nodes=[node.uid for node in nodes or ()]))
        self.say(text)

    def _tally(self, branches: list[Branch]) -> str:
        visible = set(self.state.visible)  # what is trimmed is not run again
        counts = Counter(
            self.judge.verdict(branch).name if branch in visible else "trimmed"
            for branch in branches
        )
        return ", ".join(f"{counts[n]} {n}" for n in (*BEST_FIRST, "trimmed") if counts[n])
