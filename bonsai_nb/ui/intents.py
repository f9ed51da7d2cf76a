"""What the browser may ask for. Each public method is one intent, and a thin layer on the session."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bonsai_nb.analysis.pasted import to_cell
from bonsai_nb.core import limits
from bonsai_nb.core.config import remember_trust
from bonsai_nb.core.errors import ConsentError, InputError, ModelError, RecordError
from bonsai_nb.fixing.prompts import ACTIVITIES
from bonsai_nb.models import catalog, embedded, weights
from bonsai_nb.models.choose import SEARCH, choose_model
from bonsai_nb.session import exporting, loading
from bonsai_nb.session.history import Verb
from bonsai_nb.session.runs import Run, Step
from bonsai_nb.session.session import Session
from bonsai_nb.session.source import as_command
from bonsai_nb.ui import agent_state, state
from bonsai_nb.ui.state import Data

STATIC = Path(__file__).parent.parent / "static"


class Intents:
    def __init__(self, session: Session):
        self._session = session
        self.question: ConsentError | None = None  # what `consent` would agree to
        self.connections: dict[str, Data] = {}  # how the last use of each model went

    # Reading

    def details(self, node: int) -> Data:
        return state.details(self._session[node])

    def file(self, node: int, path: str) -> Data:
        return state.file(self._session[node], path)

    def pair(self, one: int, other: int) -> Data:
        return state.pair(self._session[one], self._session[other])

    def test(self, node: int, name: str) -> Data:
        return state.test(self._session[node].result, name)

    def metrics(self, node: int) -> list[Data]:
        return state.metrics(self._session[node])

    def log(self) -> list[Data]:
        return state.log(self._session)

    def similarity(self, node: int, by: str) -> list[tuple[int, float]]:
        comparer, own = self._session.comparer, self._session[node].branch
        others = [leaf for leaf in comparer.leaves() if leaf is not own]
        values = comparer.similarities([own], others, by)[0] if others else []
        return [(b.id, value) for b, value in zip(others, values, strict=True) if value is not None]

    def heatmap(self, by: str) -> Any:
        return json.loads(self._session.heatmap(by).to_json())

    def plotly(self) -> str:
        """Sent on request rather than kept in a trait, so that no notebook ever stores it."""
        return (STATIC / "plotly.js").read_text("utf-8")

    def cell(self, node: int) -> str:
        return to_cell(self._session[node].code)

    def export(self, suffix: str) -> str:
        return exporting.export_text(self._session, suffix)

    # Doing

    def start(self, code: str, check: str, filename: str) -> None:
        self._session.start(code, as_command(check) or check, filename.strip() or None)

    def check(self, check: str) -> None:
        present = self._session.judge.check
        if present.argv and check.strip() == str(
            present
        ):  # shown with `python` for its interpreter
            return self._session.check(present)
        return self._session.check(as_command(check) or check)

    def grow(self, node: int, activity: str, n: int, hint: str, write_tests: bool) -> list[int]:
        session = self._session
        if activity not in ACTIVITIES:
            raise InputError(f"There is no activity {activity!r}.")
        model = session.settings().model
        try:
            is_for_issue = activity == "fix" and session.issue and session[node] == session.root
            grown = (
                session.fix(n, hint)
                if is_for_issue
                else session.grow(session[node], activity, n, hint, None, write_tests)
            )
        except ModelError as error:
            self.connections[model] = {"ok": False, "text": str(error)}
            raise
        return [child.id for child in grown]

    def reduce(self, node: int) -> int:
        return self._session[node].reduce().id

    def edit(self, node: int, code: str, path: str) -> list[int]:
        return [self._session[node].edit(code, path).id]

    def act(self, verb: Verb, node: int, test: str = "") -> None:
        self._session.act(verb, self._session[node], test)

    def undo(self) -> None:
        self._session.undo()

    def redo(self) -> None:
        self._session.redo()

    def cancel(self) -> None:
        for job in list(self._session.jobs):
            job.cancelled.set()

    def consent(self) -> None:
        question, self.question = self.question, None
        if question and question.kind == "download":
            self.download(question.subject)
        elif question:
            remember_trust(question.subject)

    def load(self, text: str, filename: str) -> str:
        """Puts a file's session into this notebook's record, and returns a cell that opens it."""
        if len(text) > limits.RECORD_BYTES:
            raise RecordError(f"{filename} is larger than {limits.RECORD_BYTES // limits.MB} MB.")
        try:
            content = json.loads(text.removeprefix("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise RecordError(f"{filename} is not valid JSON: {error}") from None
        loaded = loading.open_one(loading.parse_sessions(content, filename), Path(filename))
        return (
            f"import bonsai_nb as bonsai\n\nimported = bonsai.load(name={loaded.name!r})\nimported"
        )

    # The agent

    def conversation(self, run: int) -> list[Data]:
        return agent_state.conversation(self._run(run))

    def step(self, run: int, step: int) -> Data:
        found = Step(self._run(run), step)
        return {"result": found.result, "prompt": found.prompt}

    def agent(self, node: int, task: str, n: int, interactive: bool) -> None:
        agents = self._session.agents
        agents.attempts(
            agents.fresh(task, self._session[node].branch, interactive=interactive, chat=True), n
        )

    def reply(self, run: int, step: int | None, text: str, interactive: bool) -> None:
        earlier = self._run(run)
        self._session.agents.follow(earlier, step or len(earlier.steps), text, interactive)

    def decide(self, run: int, step: int, approved: bool, reason: str) -> None:
        """Names the step, so that a second click cannot approve the next one unseen."""
        found = self._run(run)
        if not found.pending or found.pending.number != step:
            raise InputError(f"Step {step} is no longer waiting.")
        self._session.agents.decide(found, approved, reason)

    def resume(self, run: int) -> None:
        found = self._run(run)
        more = found.transcript.requests + self._session.settings().max_steps
        found.resume(min(more, limits.DEPTH))

    def _run(self, id: int) -> Run:
        if found := next((run for run in self._session.runs if run.id == id), None):
            return found
        raise InputError(f"There is no run {id}.")

    # Models

    def models(self, look: bool) -> list[Data]:
        with self._session.job("Listing models") as job:
            return [asdict(offer) for offer in catalog.offers(self._session.settings(), job, look)]

    def choose(self, model: str, url: str = "") -> None:
        if model != SEARCH:
            choose_model(self._session.settings(model))  # says so if the name is wrong
        # A server that was merely found gets no key; otherwise the user's own settings hold.
        self._session.use_model(model, url if url in catalog.USUAL_SERVERS.values() else None)

    def download(self, model: str) -> None:
        with self._session.job(f"Downloading {model}") as job:
            weights.download(model, job)

    def test_model(self, reconnect: bool) -> None:
        settings = self._session.settings()
        if reconnect and not self._session.jobs:
            embedded.stop()
        with self._session.job(f"Testing {settings.model}") as job:
            try:
                self.connections[settings.model] = {
                    "ok": True,
                    "text": catalog.try_model(settings, job),
                }
            except ModelError as error:
                self.connections[settings.model] = {"ok": False, "text": str(error)}

    def instructions(self, load: bool) -> None:
        if load:
            self._session.say(
                f"Loaded {self._session.load_instructions()} as standing instructions."
            )
        else:
            self._session.instructions = ""
