"""What a session holds, and who is asking it for something.

The rest of this package is functions: those that only read take a `State`, and those that work
take a `Caller`. `handles.py` puts them behind the methods that users call.
"""

import contextlib
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from bonsai_nb.agent.tools.schemas import Servers
from bonsai_nb.core import controls
from bonsai_nb.core.behaviour import Answer
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.check import Check
from bonsai_nb.core.config import Settings, load_settings, remember_trust
from bonsai_nb.core.errors import Cancelled, InputError, ModelError, RecordError
from bonsai_nb.core.events import AnyEvent, Issue, Noted, Opened
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.transcript import Transcript
from bonsai_nb.core.tree import Tree
from bonsai_nb.judge.judge import Judge
from bonsai_nb.run.runner import Runner
from bonsai_nb.session.history import History, same_place
from bonsai_nb.session.source import Subject

T = TypeVar("T")


@dataclass
class AgentState:
    """What this process knows of the agent's runs, beyond the record."""

    active: set[Transcript] = field(default_factory=set)
    latest: list[Transcript] = field(default_factory=list)  # what the last call ran or replayed
    chat: Transcript | None = None  # the last that `Session.chat` gave, so that Run All replays
    announces: bool = True  # how a run ended; an interface may do that itself
    # The model and step limit that a call gave. Never from the record, which anyone may write.
    options: dict[Transcript, dict[str, Any]] = field(default_factory=dict)
    decisions: Counter[Transcript] = field(default_factory=Counter)
    servers: Servers = field(default_factory=Servers)
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass(eq=False, repr=False)
class State:
    tree: Tree
    name: str
    folder: Path  # of the record
    notebook: Path | None = None
    arguments: dict[str, Any] = field(default_factory=dict)  # the settings that the call gave
    trust: bool = False
    executor: Any = None

    def __post_init__(self) -> None:
        self.subject: Subject | None = None
        self.project = Project()
        self.is_foreign = False
        self.issue: Issue | None = None
        self.attachments: Path | None = None  # the folder of the issue's file
        self.roots: list[Branch] = []
        self.is_pasted = False  # the roots came from the widget
        self.given_check = Check()  # as cells last set it, which a click does not change
        self.answered: list[Answer] = []  # by cells in this run, likewise
        self.instructions = ""
        self.chosen_model: dict[str, Any] = {}

        self.history = History(self.tree, self._folder_of)
        self.agent = AgentState()
        self.jobs: list[Job] = []

        # An interface sets these.
        self.print: Callable[[str], None] = lambda text: print(text, file=sys.stderr)
        self.on_notice: Callable[[str], None] = lambda text: None
        self.widget: Any = None

        self.judge = self.make_judge(Check())

    @property
    def root(self) -> Branch:
        if not self.roots:
            raise InputError("This session has no code yet. Paste some into its widget.")
        return self.roots[0]

    @property
    def visible(self) -> list[Branch]:
        """The roots and all that grew from them, except what is trimmed."""
        return self.tree.visible(self.roots)

    def require_present(self, branch: Branch) -> None:
        if self.tree.root(branch) not in self.roots:
            raise InputError(f"Node {branch.id} grew from an earlier version of the code.")

    def use_check(self, check: Check) -> None:
        self.judge = self.make_judge(check)
        self.tree.recall(check=check)
        opened = Opened(
            roots=[root.uid for root in self.roots],
            check=check,
            given="" if check == self.given_check else self.given_check.wording,
            issue=self.issue,
            is_pasted=self.is_pasted,
            commit=self.subject.commit if self.subject else "",
        )
        last = self.tree.opened
        unstamped = last and last.model_copy(update={"id": "", "order": 0, "time": 0}).to_json()
        if self.roots and unstamped != opened.to_json():
            self.tree.add(opened)

    def make_judge(self, check: Check) -> Judge:
        main = self.roots[0].planted.main if self.roots else None
        if check.source and main and not main.endswith(".py"):
            raise InputError(f"{main} is not Python, so its check must be a command, as a list.")
        if check.argv and self.project.cells:
            raise InputError("Cells are checked by Python assertions, not by a command.")
        toolchain = self.subject.toolchain if self.subject else None
        issue = str(self.issue or "")
        given = (self.project, main, check, self.settings(), self.is_foreign, toolchain, issue)
        runner = Runner(*given, executor=self.executor)
        if self.trust:
            remember_trust(runner.trust_subject)
        return Judge(self.tree, runner)

    def catch_up(self, job: Job, again: bool = False) -> None:
        """Runs every node that has no result for the present check and environment."""
        self.judge.run_all([b for b in self.visible if not self.keeps_result(b)], job, again)

    def keeps_result(self, branch: Branch) -> bool:
        """A run with placeholders must not replace the result of one with the real values."""
        return not self.is_foreign and self.tree.lacks(branch) and bool(self.judge.result(branch))

    def settings(self, model: str | None = None, max_steps: int | None = None) -> Settings:
        """The settings in force now. Calls, magics and clicks all get theirs here."""
        chosen = {"model": model} if model else self.chosen_model
        limit = {} if max_steps is None else {"max_steps": max_steps}
        folder = None if self.is_foreign else self.project.folder
        return load_settings(self.arguments | chosen | limit, folder)

    def use_model(self, model: str, base_url: str | None = None) -> None:
        """Changes the model for the rest of this run. A server given here is sent no key."""
        server = {"base_url": base_url, "api_key": ""} if base_url else {}
        self.chosen_model = {"model": model} | server
        self.tree.notify()

    @property
    def call_context(self) -> tuple[str, str]:
        """What, besides its arguments, makes a call the same call as in an earlier run."""
        given = self.subject and self.subject.issue  # with its secrets, unless it came by a record
        issue = given if given and not given.url else self.issue
        answers = "".join(dict.fromkeys(map(str, self.answered)))
        return self.instructions, self.given_check.wording + str(issue or "") + answers

    def _folder_of(self, branch: Branch) -> Path | None:
        if self.project.origin:
            raise InputError(f"A cached clone is never changed. {controls.TAKE_DIFF}")
        root = self.tree.root(branch)
        is_earlier = self.history.looks_back and same_place(root, self.roots)
        return self.project.folder if root in self.roots or is_earlier else None


@dataclass(frozen=True)
class Caller:
    """A session, as one cell, click or command uses it."""

    state: State
    replay: bool = True  # a call that is on record is not made again, as Run All needs
    clicked: bool = False  # it has no cell or terminal to print to
    front: controls.Front = "python"  # whose controls a printed message names

    @classmethod
    def of(cls, state: State, *, clicked: bool) -> "Caller":
        """A click is always new work."""
        return cls(state, replay=not clicked, clicked=clicked)

    def once(self, key: str, work: Callable[[str], T], recall: Callable[[AnyEvent], T]) -> T:
        return self.state.tree.once(key, work, recall, replay=self.replay)

    def say(self, text: str) -> None:
        """In the widget, and under the cell or in the terminal."""
        self.state.on_notice(text)
        self.print(text)

    def print(self, text: str) -> None:
        if not self.clicked:
            self.state.print(controls.worded(text, self.front))

    @contextlib.contextmanager
    def job(self, title: str, is_slow: bool = False) -> Iterator[Job]:
        state = self.state
        job = Job(title, self.clicked, state.tree.notify, is_slow)
        state.jobs.append(job)
        try:
            state.tree.notify()
            yield job
        except (Cancelled, KeyboardInterrupt, ModelError) as error:
            ending = f"failed. {error}" if isinstance(error, ModelError) else "cancelled"
            with contextlib.suppress(RecordError):  # which must not hide this one
                state.tree.add(Noted(text=f"{title}: {ending}"))
            raise
        finally:
            state.jobs.remove(job)
            state.tree.notify()
