"""Starts, replays and resumes a session's runs of the agent, and gives the loop its judge."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bonsai_nb.agent import dialogue, outline, refereeing
from bonsai_nb.agent.loop import Loop
from bonsai_nb.agent.tools import schemas
from bonsai_nb.agent.tools.grep import Searcher
from bonsai_nb.agent.working_copy import Copy
from bonsai_nb.core import controls, limits
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.errors import Cancelled, CheckError, InputError, ModelError
from bonsai_nb.core.events import AnyEvent, Decided, Resumed, RunState, Stopped, Tasked
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.core.text import clean, clip, fenced
from bonsai_nb.core.transcript import Transcript, Turn
from bonsai_nb.judge.verdict import first_obstacle
from bonsai_nb.models.base import ContextFull
from bonsai_nb.models.choose import choose_model, usual_context
from bonsai_nb.run import docker
from bonsai_nb.session import node_values, runs, views
from bonsai_nb.session.growing import require_count
from bonsai_nb.session.state import Caller, State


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
    news: str = ""  # what has happened to the files since the run that it follows


def order_for(
    state: State, task: str | None, start: Branch, *, interactive: bool = False, chat: bool = False
) -> Order:
    """On a node that the agent grew, the conversation that led there goes on."""
    run = state.tree.run_of.get(start)
    steps = 1 + [turn.grown for turn in run.turns].index(start) if run else 0
    text = "Resolve the issue." if task is None and state.issue else task
    return Order(text or "", start, follows=run, steps=steps, interactive=interactive, chat=chat)


def start(caller: Caller, order: Order, **options: Any) -> Transcript:
    state = caller.state
    settings = state.settings(**options)
    if not isinstance(order.task, str) or not order.task.strip():
        raise InputError("Say what the agent is to do.")
    if len(order.task) > limits.INSTRUCTIONS_BYTES:
        raise InputError(f"A task has at most {limits.INSTRUCTIONS_BYTES:,} characters.")
    state.require_present(order.start)
    task = clean(order.task.strip())
    order = replace(order, task=state.tree.placeholders.hide(task))

    def begin(key: str) -> Transcript:
        if order.start not in state.visible:
            raise InputError(f"Node {order.start.id} is trimmed. Undo that, or start a new task.")
        return _drive(caller, order, options, key=key)

    def recall(event: AnyEvent) -> Transcript:
        run = state.tree.runs[event.id]
        state.agent.options[run] = options
        state.agent.latest = [run]
        return resume(caller, run)

    place = (order.start.uid, order.follows and order.follows.tasked.id, order.steps)
    manner = (settings.model, order.interactive, order.chat, order.attempt)
    return caller.once(fingerprint(order.task, place, manner, state.call_context), begin, recall)


def attempts(caller: Caller, order: Order, n: int, **options: Any) -> list[Transcript]:
    """One after another, as a local server is faster so. One that gets no reply stays as it is."""
    require_count(n)
    made: list[Transcript] = []
    failures: list[ModelError] = []
    for attempt in range(n):
        try:
            made.append(start(caller, replace(order, attempt=attempt), **options))
        except ModelError as error:
            failures.append(error)
    if not made:
        raise failures[0]
    caller.state.agent.latest = made
    if failures:
        caller.say(f"{len(failures)} of {n} attempts got no reply. {failures[0]}")
    return made


def chat(caller: Caller, text: str, interactive: bool) -> Transcript:
    state = caller.state
    last = state.agent.chat
    if last and last in runs.visible(state):
        state.agent.chat = follow(caller, last, len(last.turns), text, interactive)
    else:
        order = order_for(state, text, views.start(state), interactive=interactive, chat=True)
        state.agent.chat = start(caller, order)
    return state.agent.chat


def follow(
    caller: Caller,
    earlier: Transcript,
    steps: int,
    text: str,
    interactive: bool | None,
    *,
    chat: bool = True,
) -> Transcript:
    """A new run, from the files and the conversation as that many steps left them."""
    steps = sum(turn.observed is not None for turn in earlier.turns[:steps])
    asks = earlier.interactive if interactive is None else interactive
    order = Order(
        text, earlier.branch_after(steps), follows=earlier, steps=steps, interactive=asks, chat=chat
    )
    return start(caller, order, **caller.state.agent.options.get(earlier, {}))


def resume(caller: Caller, run: Transcript, max_steps: int | None = None) -> Transcript:
    state = caller.state
    options = state.agent.options.get(run, {})
    if max_steps is not None:
        options = options | {"max_steps": max_steps}
    is_spent = run.requests >= state.settings(**options).max_steps
    ending = runs.state_of(state, run)
    if ending in runs.RESUMABLE and not (ending == "step limit" and is_spent):
        return _drive(caller, run, options)
    _announce(caller, f"From the record: {runs.describe_ending(state, run)}")
    return run


def set_asking(state: State, run: Transcript, interactive: bool) -> None:
    if interactive != run.interactive:
        state.tree.add(Resumed(run=run.tasked.id, interactive=interactive))


def decide(caller: Caller, run: Transcript, approved: bool, reason: str = "") -> None:
    """Under Run All, a cell's approval must not fall on a later step, which nobody has seen."""
    state = caller.state

    def go_on(key: str) -> None:
        if not (turn := runs.pending(state, run)):
            ending = runs.state_of(state, run)
            raise InputError(f"Nothing waits for approval: run {run.id} is {ending}.")
        said = state.tree.placeholders.hide(str(reason))
        decision = Decided(call=turn.called.id, approved=approved, reason=said, key=key)
        try:
            _drive(caller, run, state.agent.options.get(run, {}), decision=decision)
        finally:
            if key in state.tree.by_key:
                state.agent.decisions[run] += 1

    def recall(_: AnyEvent) -> None:
        state.agent.decisions[run] += 1
        caller.say("This was decided in an earlier run, so it is not repeated.")

    caller.once(fingerprint("decide", run.tasked.id, state.agent.decisions[run]), go_on, recall)


def _drive(
    caller: Caller,
    what: Order | Transcript,
    options: dict[str, Any],
    *,
    decision: Decided | None = None,
    key: str = "",
) -> Transcript:
    state = caller.state
    tree = state.tree
    settings = state.settings(**options)
    model = choose_model(settings)
    runner = state.judge.runner
    with (
        caller.job(f"Agent, by {settings.model}", is_slow=True) as job,
        contextlib.closing(Searcher(job)) as searcher,
    ):
        _get_ready(state, what.start, job)
        capacity = model.connect(job)
        budget = dialogue.Budget(capacity.context or usual_context(settings), settings.max_tokens)
        is_chosen = settings.tool_calls != "auto" and capacity.calling != "text"
        calling: Any = settings.tool_calls if is_chosen else capacity.calling
        offered = schemas.own_tools(runner, searcher, job)
        offered += state.agent.servers.tools(runner.settings, job, caller.say)

        def copy_of(branch: Branch) -> Copy:
            return Copy(tree.snapshot(branch), state.project, tree.placeholders, budget.result)

        if isinstance(what, Order):
            tasked = Tasked(
                node=what.start.uid,
                task=what.task,
                model=model.name,
                system=dialogue.system_prompt(
                    offered, calling, tree.placeholders.redact(state.instructions)
                ),
                prompt=_opening(state, what, copy_of(what.start), job),
                follows=what.follows.tasked.id if what.follows else "",
                steps=what.steps,
                interactive=what.interactive,
                chat=what.chat,
                attempt=what.attempt,
                key=key,
            )
            run = tree.runs[tree.add(tasked).id]
        else:
            run = what
        state.agent.options[run] = options
        if run not in state.agent.latest:
            state.agent.latest = [run]
        with _running(state, run, decision):
            Loop(
                tree=tree,
                run=run,
                model=model,
                calling=calling,
                budget=budget,
                tools={tool.signature.name: tool for tool in offered},
                settings=settings,
                job=job,
                copy_of=copy_of,
                judge=partial(refereeing.report, state.judge, job),
                objection=partial(refereeing.objection, state.judge, job),
                on_step=partial(_tell, caller, run),
            ).go(decision)
    _announce(caller, runs.describe_ending(state, run))
    return run


def _get_ready(state: State, start: Branch, job: Job) -> None:
    """Whatever can be refused is refused before a model is paid for."""
    judge = state.judge
    judge.require_runnable(start)
    if judge.runner.settings.docker:
        docker.engine(judge.runner.settings)
    judge.runner.prepare(job)
    state.catch_up(job)
    root = judge.result(state.tree.root(start))
    if why := judge.check and root and first_obstacle(root, judge.set_aside(start)):
        raise CheckError(f"{why} Or {controls.WAIVE}, or use no check.")


def _opening(state: State, order: Order, copy: Copy, job: Job) -> str:
    if order.follows:
        return f"{order.news}\n\n{order.task}".lstrip()
    issue = clip(copy.redact(str(state.issue or "")), copy.room)
    check = copy.redact(refereeing.briefing(state.judge, order.start))
    clues = f"{order.task}\n{state.issue or ''}\n{check}"
    places = copy.redact(outline.overview(copy.snapshot, clues, dialogue.MAP_CHARACTERS))
    crash = clip(copy.redact(node_values.account(state, order.start, job)), copy.room)
    for path in outline.short_files(copy.snapshot, order.task):
        places += f"\n\n{path}:\n{fenced(copy.redact(copy.text(path)))}"
    parts = [places, check, crash, issue and f"The issue:\n{issue}", f"Task: {order.task}"]
    return clean("\n\n".join(filter(None, parts)))


@contextlib.contextmanager
def _running(state: State, run: Transcript, decision: Decided | None) -> Iterator[None]:
    """However the loop is left, the record says why."""
    with state.agent.lock:
        is_stale = decision and not (run.open_turn and run.open_turn.called.id == decision.call)
        if run in state.agent.active or is_stale:
            raise InputError(f"Run {run.id} has already gone on.")
        state.agent.active.add(run)

    def stop(ending: RunState, text: str) -> None:
        state.tree.add(Stopped(run=run.tasked.id, state=ending, text=text))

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
        state.agent.active.remove(run)
        goes_on = run.tasked.chat or (run.stopped and run.stopped.state == "waiting")
        if not state.agent.active and not goes_on:
            state.agent.servers.close()


def _announce(caller: Caller, text: str) -> None:
    if caller.state.agent.announces:
        caller.print(text)


def _tell(caller: Caller, run: Transcript, turn: Turn) -> None:
    """Steps are only printed: the widget has its panel for them."""
    if turn.failed or turn.called.name not in ("done", "give_up"):
        caller.print(runs.describe_step(caller.state, run, turn))
    if turn.called.warning:
        caller.say(turn.called.warning)
