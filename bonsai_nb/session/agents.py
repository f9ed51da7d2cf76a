"""Starts, replays and resumes a session's runs of the agent, and gives the loop its judge."""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from bonsai_nb.agent import outline, prompts, tools
from bonsai_nb.agent.loop import Loop
from bonsai_nb.agent.searching import Searcher
from bonsai_nb.agent.working_copy import Copy, clip
from bonsai_nb.core import limits
from bonsai_nb.core.errors import Cancelled, CheckError, InputError, ModelError
from bonsai_nb.core.events import Decided, RunState, Stopped, Tasked
from bonsai_nb.core.job import Job
from bonsai_nb.core.secrets import redact
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.core.transcript import Transcript, Turn
from bonsai_nb.core.tree import Branch
from bonsai_nb.core.verdict import first_obstacle
from bonsai_nb.models.base import ContextFull
from bonsai_nb.models.choose import choose_model, usual_context
from bonsai_nb.running import docker
from bonsai_nb.session import refereeing
from bonsai_nb.session.growing import require_count
from bonsai_nb.session.place import is_click
from bonsai_nb.session.runs import RESUMABLE, Run, Step

if TYPE_CHECKING:
    from bonsai_nb.session.session import Session


@dataclass(frozen=True)
class Order:
    """What a user asks for."""

    task: str
    start: Branch
    follows: Transcript | None = None
    steps: int = 0
    interactive: bool = False
    chat: bool = False
    attempt: int = 0
    is_new: bool = False
    news: str = ""  # what has happened to the files since the run that it follows


class Agents:
    def __init__(self, session: Session):
        self.session, self.tree = session, session.tree
        self.active: set[Transcript] = set()
        self.latest: list[Transcript] = []  # what the last call ran or replayed
        self.announces = True  # how a run ended; an interface may do that itself
        self.narrate: Callable[[str], None] = lambda text: session.say(text)  # steps and endings
        self.chat: Run | None = None  # the last that `Session.chat` gave, so that Run All replays
        # The model and step limit that a call gave. Never from the record, which anyone may write.
        self._options: dict[Transcript, dict[str, Any]] = {}
        self._decisions: Counter[Transcript] = Counter()
        self._servers, self._lock = tools.Servers(), threading.Lock()

    @property
    def runs(self) -> list[Run]:
        runs, roots = list(self.tree.runs.values()), self.session.roots
        return [Run(self.session, run) for run in runs if self.tree.root(run.start) in roots]

    def order(self, task: str | None, start: Branch, **more: Any) -> Order:
        """On a node that the agent grew, the conversation that led there goes on."""
        run = self.tree.run_of.get(start)
        steps = 1 + [turn.grown for turn in run.turns].index(start) if run else 0
        text = "Resolve the issue." if task is None and self.session.issue else task
        return Order(text or "", start, run, steps, **more)

    def fresh(self, task: str, start: Branch, **more: Any) -> Order:
        """With no memory of how `start` came about, and never the replay of an earlier run."""
        return Order(task, start, is_new=True, **more)

    def start(self, order: Order, **options: Any) -> Run:
        session, settings = self.session, self.session.settings(**options)
        if not isinstance(order.task, str) or not order.task.strip():
            raise InputError("Say what the agent is to do.")
        if len(order.task) > limits.INSTRUCTIONS_BYTES:
            raise InputError(f"A task has at most {limits.INSTRUCTIONS_BYTES:,} characters.")
        if self.tree.root(order.start) not in session.roots:
            raise InputError(f"Node {order.start.id} grew from an earlier version of the code.")
        task = order.task.strip().encode(errors="replace").decode()
        order = replace(order, task=redact(task, tools.secrets_of(session.judge.runner)))
        place = (order.start.uid, order.follows and order.follows.tasked.id, order.steps)
        manner = (settings.model, order.interactive, order.chat, order.attempt)
        call = fingerprint(order.task, place, manner, session.call_context)
        key = "" if is_click() or order.is_new else call
        if known := self.tree.by_key.get(key):
            run = Run(session, self.tree.runs[known.id])
            self._options[run.transcript], self.latest = options, [run.transcript]
            return self.resume(run)
        if order.start not in self.tree.visible(session.roots):
            raise InputError(f"Node {order.start.id} is trimmed. Undo that, or start a new task.")
        return self._drive(order, options, key=key)

    def attempts(self, order: Order, n: int, **options: Any) -> list[Run]:
        """One after another, as a local server is faster so. One that gets no reply stays as it is."""
        require_count(n)
        runs, failures = list[Run](), list[ModelError]()
        for attempt in range(n):
            try:
                runs.append(self.start(replace(order, attempt=attempt), **options))
            except ModelError as error:
                failures.append(error)
        if not runs:
            raise failures[0]
        self.latest = [run.transcript for run in runs]
        if failures:
            self.session.say(f"{len(failures)} of {n} attempts got no reply. {failures[0]}")
        return runs

    def follow(
        self, run: Run, steps: int, text: str, interactive: bool | None, chat: bool = True
    ) -> Run:
        earlier = run.transcript
        steps = sum(turn.observed is not None for turn in earlier.turns[:steps])
        asks = earlier.tasked.interactive if interactive is None else interactive
        order = Order(text, earlier.branch_after(steps), earlier, steps, asks, chat)
        return self.start(order, **self._options.get(earlier, {}))

    def resume(self, run: Run, max_steps: int | None = None) -> Run:
        options = self._options.get(run.transcript, {})
        options = options | {"max_steps": max_steps} if max_steps is not None else options
        is_spent = run.transcript.requests >= self.session.settings(**options).max_steps
        if run.state in RESUMABLE and not (run.state == "step limit" and is_spent):
            return self._drive(run.transcript, options)
        self._announce(f"From the record: {_ending(run)}")
        return run

    def decide(self, run: Run, approved: bool, reason: str = "") -> Run:
        """Under Run All, a cell's approval must not fall on a later step, which nobody has seen."""
        transcript, key = run.transcript, ""
        if not is_click():
            key = fingerprint("decide", transcript.tasked.id, self._decisions[transcript])
        if key in self.tree.by_key:
            self._decisions[transcript] += 1
            self.session.say("This was decided in an earlier run, so it is not repeated.")
            return run
        if not (step := run.pending):
            raise InputError(f"Nothing waits for approval: run {run.id} is {run.state}.")
        reason = redact(str(reason), tools.secrets_of(self.session.judge.runner))
        decision = Decided(call=step.turn.called.id, approved=approved, reason=reason, key=key)
        try:
            return self._drive(transcript, self._options.get(transcript, {}), decision)
        finally:
            self._decisions[transcript] += key in self.tree.by_key

    # Driving

    def _drive(
        self,
        what: Order | Transcript,
        options: dict[str, Any],
        decision: Decided | None = None,
        key: str = "",
    ) -> Run:
        session, settings = self.session, self.session.settings(**options)
        model, runner = choose_model(settings), session.judge.runner
        with (
            session.job(f"Agent, by {settings.model}", is_slow=True) as job,
            contextlib.closing(Searcher(job)) as searcher,
        ):
            self._get_ready(what.start, job)
            capacity = model.connect(job)
            budget = prompts.Budget(
                capacity.context or usual_context(settings), settings.max_tokens
            )
            is_chosen = settings.tool_calls != "auto" and capacity.calling != "text"
            calling: Any = settings.tool_calls if is_chosen else capacity.calling
            offered = tools.own_tools(runner, searcher, job)
            offered += self._servers.tools(runner.settings, job, session.say)
            secrets = tools.secrets_of(runner)

            def copy_of(branch: Branch) -> Copy:
                return Copy(self.tree.snapshot(branch), session.project, secrets, budget.result)

            if isinstance(what, Order):
                system = prompts.system_prompt(
                    offered, calling, redact(session.instructions, secrets)
                )
                tasked = Tasked(
                    node=what.start.uid,
                    task=what.task,
                    model=model.name,
                    system=system,
                    prompt=self._opening(what, copy_of(what.start)),
                    follows=what.follows.tasked.id if what.follows else "",
                    steps=what.steps,
                    interactive=what.interactive,
                    chat=what.chat,
                    attempt=what.attempt,
                    key=key,
                )
                what = self.tree.runs[self.tree.add(tasked).id]
            run, self._options[what] = Run(session, what), options
            self.latest = self.latest if what in self.latest else [what]
            with self._running(what, decision):
                Loop(
                    self.tree,
                    what,
                    model,
                    calling,
                    budget,
                    {tool.signature.name: tool for tool in offered},
                    settings,
                    job,
                    copy_of,
                    partial(refereeing.report, session.judge, job),
                    partial(refereeing.objection, session.judge, job),
                    partial(self._tell, run),
                ).go(decision)
        self._announce(_ending(run))
        return run

    def _get_ready(self, start: Branch, job: Job) -> None:
        """Whatever can be refused is refused before a model is paid for."""
        judge = self.session.judge
        judge.require_runnable(start)
        if judge.runner.settings.docker:
            docker.engine(judge.runner.settings)
        judge.runner.prepare(job)
        self.session.catch_up(job)
        root = judge.result(self.tree.root(start))
        if why := judge.check and root and first_obstacle(root, judge.set_aside(start)):
            raise CheckError(f"{why} Or set that test aside with waive(name), or use no check.")

    def _opening(self, order: Order, copy: Copy) -> str:
        if order.follows:
            return f"{order.news}\n\n{order.task}".lstrip()
        issue = clip(copy.redact(str(self.session.issue or "")), copy.room)
        check = copy.redact(refereeing.briefing(self.session.judge, order.start))
        clues = f"{order.task}\n{self.session.issue or ''}\n{check}"
        places = copy.redact(outline.overview(copy.snapshot, clues, prompts.MAP_CHARACTERS))
        parts = [places, check, issue and f"The issue:\n{issue}", f"Task: {order.task}"]
        return "\n\n".join(filter(None, parts)).encode(errors="replace").decode()

    @contextlib.contextmanager
    def _running(self, run: Transcript, decision: Decided | None) -> Iterator[None]:
        """However the loop is left, the record says why."""
        with self._lock:
            is_stale = decision and not (run.open_turn and run.open_turn.called.id == decision.call)
            if run in self.active or is_stale:
                raise InputError(f"Run {run.id} has already gone on.")
            self.active.add(run)

        def stop(state: RunState, text: str) -> None:
            self.tree.add(Stopped(run=run.tasked.id, state=state, text=text))

        try:
            yield
        except ModelError as error:
            stop("context full" if isinstance(error, ContextFull) else "no reply", str(error))
            raise type(error)(f"{error} The steps so far are kept.") from None
        except (KeyboardInterrupt, Cancelled):
            stop("interrupted", "The steps so far are kept.")
            raise
        except (CheckError, InputError) as error:
            stop("interrupted", str(error))
            raise
        finally:
            self.active.remove(run)
            goes_on = run.tasked.chat or (run.stopped and run.stopped.state == "waiting")
            if not self.active and not goes_on:
                self._servers.close()

    def _announce(self, text: str) -> None:
        if self.announces and not is_click():  # a click's run is in the panel
            self.narrate(text)

    def _tell(self, run: Run, turn: Turn) -> None:
        step = Step(run, run.transcript.turns.index(turn) + 1)
        if not is_click() and (step.failed or step.tool not in ("done", "give_up")):
            self.narrate(str(step))
        if turn.called.warning:
            self.session.say(turn.called.warning)


def _ending(run: Run) -> str:
    if step := run.pending:
        return f"{step.number}. {step.title} waits for approval:\n{run.summary.rstrip()}"
    if run.state == "answered":
        return run.summary
    return f"{run.state.capitalize()}: {run.summary}".removesuffix(": ")
