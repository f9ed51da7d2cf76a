"""Think, act, observe. All state is in the record, so a run can stop anywhere and go on later."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from bonsai_nb.agent import dialogue
from bonsai_nb.agent.reply_calls import calls_in
from bonsai_nb.agent.tools.schemas import Tool
from bonsai_nb.agent.tools.shell import require_allowed
from bonsai_nb.agent.working_copy import Copy, ToolResult
from bonsai_nb.core import controls
from bonsai_nb.core.activities import AGENT
from bonsai_nb.core.branch import Branch, Candidate
from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import EditError
from bonsai_nb.core.events import Decided, Observed, Provenance, RunState, Stopped
from bonsai_nb.core.job import Job
from bonsai_nb.core.text import clean, clip
from bonsai_nb.core.transcript import Transcript, Turn
from bonsai_nb.core.tree import Tree
from bonsai_nb.models.base import Calling, ContextFull, Model, Reply, Request

STRIKES = 3  # malformed calls in a row, or refusals of `done`, that end a run
_REPEATS = 4  # of the same call on the same files
_RECENT = 10  # steps, within which those count


@dataclass
class Loop:
    tree: Tree
    run: Transcript
    model: Model
    calling: Calling
    budget: dialogue.Budget
    tools: Mapping[str, Tool]
    settings: Settings
    job: Job
    copy_of: Callable[[Branch], Copy]
    judge: Callable[[Branch], str]  # runs the check on a new node, and says how it went
    objection: Callable[[Branch], str]  # why the task is not done there, or nothing
    on_step: Callable[[Turn], None]

    def go(self, decision: Decided | None = None) -> None:
        """Works until the run stops. `decision` answers the call that was waiting."""
        if decision:
            decision = self.tree.add(decision)
        while True:
            self.job.stop_if_cancelled()
            if turn := self.run.open_turn:
                self._act(turn, is_just_decided=turn.decided is decision)
                if turn.observed:
                    self.on_step(turn)
            elif self.run.requests >= self.settings.max_steps:
                used = f"It used all its {self.run.requests} steps."
                self._stop("step limit", f"{used} {controls.MORE_STEPS}")
            else:
                self._think()
            if self.run.stopped:
                return

    # Think

    def _think(self) -> None:
        step = f"step {self.run.requests + 1}"
        started = time.monotonic()

        def show(reply: Reply) -> None:
            self.job.progress(step, f"writing, {reply.characters:,} characters")

        try:
            self.job.progress(step, "reading the prompt")
            request, compacted = self._request()
            try:
                reply = self.model.reply(request, self.job, show)
            except ContextFull:  # the budget was wrong, so try once with less
                self.budget.context = self.budget.tokens(request) * 3 // 4
                shorter, compacted = self._request(keep_last=False)
                if shorter == request or shorter.later == request.later:
                    raise
                reply = self.model.reply(request := shorter, self.job, show)
        finally:
            self.job.progress(step, None)
        self.budget.learn(request, reply.prompt_tokens)
        first, *further = calls_in(reply, self.run, self.tools, self._copy().redact)
        cost = {
            "prompt_tokens": reply.prompt_tokens,
            "cached_tokens": reply.cached_tokens,
            "tokens": reply.tokens or reply.characters // 4,
            "milliseconds": int((time.monotonic() - started) * 1000),
            "warning": reply.warning,
        }
        with self.tree.writing():
            for called in [first.model_copy(update=cost), *further]:
                self.tree.add(called.model_copy(update={"compacted": compacted}))

    def _request(self, keep_last: bool = True) -> tuple[Request, int]:
        entries = self.run.conversation()
        budget = self.budget
        is_stuck = any(self._repeats(turn) > 1 for turn in self.run.turns[-1:])

        def build(compacted: int) -> Request:
            return replace(
                dialogue.conversation(self.run.tasked.system, entries, compacted),
                temperature=0.7 if self.run.tasked.attempt or is_stuck else 0.2,
                seed=self.run.id * 1000 + self.run.requests,
                max_tokens=budget.reply,
                tools=tuple(tool.signature for tool in self.tools.values()),
                calling=self.calling,
            )

        compacted = max((e.called.compacted for e in entries if isinstance(e, Turn)), default=0)
        if budget.tokens(build(compacted)) > budget.prompt:
            most = len(entries) - 1 - keep_last
            while compacted < most and budget.tokens(build(compacted)) > budget.prompt * 0.6:
                compacted += 1
        request = build(compacted)
        if keep_last and budget.tokens(request) > budget.context:
            raise ContextFull(
                f"The prompt needs about {budget.tokens(request):,} tokens, and the context has "
                f"{budget.context:,}. Shorten the task, or raise the context {controls.SEE_CONTEXT}."
            )
        return request, compacted

    # Act

    def _act(self, turn: Turn, is_just_decided: bool) -> None:
        called = turn.called
        tool = self.tools.get(turn.called.name)
        if called.problem or tool is None:
            problem = called.problem or f"The tool `{called.name}` is no longer there."
            recent = self._until(turn)[-STRIKES:]
            is_last = len(recent) == STRIKES and all(other.called.problem for other in recent)
            why = f"{STRIKES} replies in a row were no usable call. The last: {problem}"
            return self._observe(
                turn, ToolResult(problem, failed=True), is_last and "malformed", why
            )
        repeats = self._repeats(turn)
        if repeats >= _REPEATS:
            why = f"It made the call `{called.title}` {repeats} times, with the same files."
            return self._observe(turn, ToolResult("Not run again.", failed=True), "repeating", why)
        self.job.progress(called.title, "working")
        try:
            arguments = tool.checked(json.loads(called.arguments))
            if tool.reach == "end":
                return self._finish(turn, tool.use(self._copy(), **arguments).text)
            if (preview := self._question(turn, tool, arguments)) is not None:
                return self._stop("waiting", preview)
            outcome = self._carry_out(turn, tool, arguments, is_just_decided)
        except EditError as error:
            outcome = ToolResult(str(error), failed=True)
        finally:
            self.job.progress(called.title, None)
        if repeats > 1:
            advice = "You made this call before. Try another, or end with done or give_up."
            outcome = replace(outcome, text=f"{outcome.text}\n{advice}")
        return self._observe(turn, outcome)

    def _question(self, turn: Turn, tool: Tool, arguments: dict[str, Any]) -> str | None:
        """What the user has to approve first, if anything. A call that must fail is not put to them."""
        copy = self._copy()
        name = tool.signature.name
        if turn.decided:
            return None
        if tool.reach == "outside":
            if copy.redact(turn.called.arguments) != turn.called.arguments:
                raise EditError("The call holds a secret, which must not leave the project.")
            is_allowed = any(fnmatchcase(name, pattern) for pattern in self.settings.allow)
            return None if is_allowed else json.dumps(arguments, indent=1, ensure_ascii=False)
        if not self.run.interactive or tool.reach == "look":
            return None
        if tool.reach == "shell":
            require_allowed(arguments["command"])
            return copy.redact(arguments["command"])
        return copy.diff(tool.use(copy, **arguments).changes)

    def _carry_out(
        self, turn: Turn, tool: Tool, arguments: dict[str, Any], is_just_decided: bool
    ) -> ToolResult:
        if turn.decided and not turn.decided.approved:
            raise EditError(f"The user declined this. {turn.decided.reason}".strip())
        if tool.reach == "outside" and not turn.decided:
            # First, so that a crash cannot make it happen twice.
            self.tree.add(Decided(call=turn.called.id, approved=True))
        elif tool.reach == "outside" and not is_just_decided:
            raise EditError("The call was interrupted. It may have acted, so it is not repeated.")
        return tool.use(self._copy(), **arguments)

    def _finish(self, turn: Turn, said: str) -> None:
        branch = self.run.branch_after()
        if turn.called.name == "give_up":
            return self._observe(turn, ToolResult("Stopped."), "gave up", said)
        if turn.called.is_further:  # it was said before the results of its reply were in
            before = self._until(turn)[:-1]
            first = max(i for i, other in enumerate(before) if not other.called.is_further)
            if any(other.observed and other.observed.failed for other in before[first:]):
                raise EditError("Not done: a call before this one failed.")
        if self.run.tasked.chat and branch is self.run.start:
            return self._observe(turn, ToolResult("OK."), "answered", said)
        if not (why := self.objection(branch)):
            return self._observe(turn, ToolResult("OK."), "done", said)
        is_last = sum(other.called.name == "done" for other in self._until(turn)) >= STRIKES
        refusal = ToolResult(f"Not done. {why}\nGo on, or call give_up.", failed=True)
        ending = why.partition("\n")[0]
        if said:
            ending += f"\nThe model said: {said}"
        return self._observe(turn, refusal, is_last and "check failed", ending)

    def _repeats(self, turn: Turn) -> int:
        def identity(index: int) -> object:
            called = self.run.turns[index].called
            return called.name, json.loads(called.arguments), self.run.branch_after(index).digest

        last = self.run.turns.index(turn)
        return sum(identity(i) == identity(last) for i in range(last + 1)[-_RECENT:])

    # Observe

    def _observe(
        self, turn: Turn, outcome: ToolResult, ending: RunState | bool = False, why: str = ""
    ) -> None:
        copy = self._copy()
        text = clip(copy.redact(outcome.text), copy.room + 400)
        grown = None
        if outcome.changes:
            grown = self._grow(turn, outcome)
            text = f"{text}\n{copy.redact(self.judge(grown))}".strip()
        seen = Observed(
            call=turn.called.id,
            text=clean(text),
            failed=outcome.failed,
            node=grown.uid if grown else "",
        )
        with self.tree.writing():
            self.tree.add(seen)
            if isinstance(ending, str):
                self._stop(ending, copy.redact(why))

    def _grow(self, turn: Turn, outcome: ToolResult) -> Branch:
        """An interrupt during the check leaves a node, which the same step then finds again."""
        called = turn.called
        parent = self.run.branch_after()
        key = f"{called.id}-{self.tree.snapshot(parent).changed(outcome.changes).digest[:12]}"
        if known := self.tree.by_key.get(key):
            return self.tree.branches[known.id]
        provenance = Provenance(
            activity=AGENT.name,
            model=self.model.name,
            strategy=called.name,
            hint=clip(self.run.tasked.task, 500),
            reasoning=called.reasoning,
            prompt_tokens=called.prompt_tokens,
            cached_tokens=called.cached_tokens,
            tokens=called.tokens,
            milliseconds=called.milliseconds,
            warning=called.warning,
        )
        return self.tree.grow(parent, Candidate(outcome.changes, provenance), key)

    def _copy(self) -> Copy:
        return replace(self.copy_of(self.run.branch_after()), room=self.budget.result)

    def _until(self, turn: Turn) -> list[Turn]:
        return self.run.turns[: self.run.turns.index(turn) + 1]

    def _stop(self, state: RunState, text: str) -> None:
        self.tree.add(Stopped(run=self.run.tasked.id, state=state, text=text))
