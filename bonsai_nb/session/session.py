"""A session: one tree, its check, and the verbs that grow and prune it."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from bonsai_nb.core import limits
from bonsai_nb.core.check import Check
from bonsai_nb.core.config import Settings, load_settings, remember_trust
from bonsai_nb.core.edits import rewrite
from bonsai_nb.core.errors import ConsentError, InputError
from bonsai_nb.core.events import Opened, Provenance
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.secrets import is_credential
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.core.tree import Branch, Candidate, Tree
from bonsai_nb.running.runner import Runner
from bonsai_nb.session import exporting, opening
from bonsai_nb.session.comparing import Comparer
from bonsai_nb.session.growing import Growth
from bonsai_nb.session.history import History, Verb
from bonsai_nb.session.judge import Judge
from bonsai_nb.session.node import Node
from bonsai_nb.session.place import current_notebook, kernel_shell
from bonsai_nb.session.ranking import ranked
from bonsai_nb.session.source import (
    CheckLike,
    SourceLike,
    Subject,
    or_own_tests,
    read_check,
    read_source,
)


class Session:
    """A tree of candidate changes to some code, each judged by running a check.

    `source` is code, a function, or a Path to a file or folder; with none, the widget asks for it.
    `check` is Python source or an argv list. `name` is what the record is kept under. `filename`
    gives pasted code its language. `notebook` and `records`, the folder for the journal, are
    found by themselves. Other keywords are settings (docs/configuration.md).
    """

    on_open: ClassVar[list[Callable[[Session], None]]] = []  # how an interface learns of one

    def __init__(
        self,
        source: SourceLike | None = None,
        check: CheckLike = None,
        name: str | None = None,
        model: str | None = None,
        trust: bool = False,
        *,
        filename: str | None = None,
        notebook: str | os.PathLike[str] | None = None,
        records: Path | None = None,
        **settings: Any,
    ):
        given = read_check(check)
        self.notebook = Path(notebook).resolve() if notebook else current_notebook()
        if self.notebook and not self.notebook.is_file():
            raise InputError(f"There is no notebook {self.notebook}.")
        subject = None if source is None else read_source(source, given, filename, self.notebook)
        given = or_own_tests(given, subject)
        arguments = {"model": model, **settings}
        load_settings(
            arguments, subject.project.folder if subject else None
        )  # fail before any writing

        folder = (records or (self.notebook.parent if self.notebook else Path.cwd())).resolve()
        is_kept = name is not None or self.notebook or kernel_shell()
        name = opening.default_name(subject, given, folder) if name is None else name
        tree = opening.open_tree(name, folder, self.notebook) if is_kept else Tree()
        self._set_up(tree, name, folder, arguments, trust)
        self._open(subject, given)

    def _set_up(
        self, tree: Tree, name: str, folder: Path, arguments: dict[str, Any], trust: bool
    ) -> None:
        self.tree, self.name, self.folder = tree, name, folder
        self.jobs: list[Job] = []
        self.say: Callable[[str], None] = lambda text: print(text, file=sys.stderr)
        self.view: Any = None  # the widget, in a kernel
        self.instructions = ""
        self.is_foreign = False
        self.history = History(tree, self._folder_of)
        self.comparer = Comparer(self)
        self.roots: list[Branch] = []
        self._arguments, self._trust = arguments, trust
        self._chosen: dict[str, Any] = {}
        self._project = Project()
        self._given = Check()  # the check as cells last set it, which a click does not change
        self._clicks = threading.local()
        self.judge = self._make_judge(Check())

    def _open(self, subject: Subject | None, given: Check) -> None:
        last, self._given = self.tree.opened, given
        # A check that was set by a click holds until the cell's own check changes.
        is_replaced = last and last.given == given.wording
        check = replace(last.check, setup=given.setup) if last and is_replaced else given
        if subject:
            self._adopt(subject, check)
        elif last:
            self.roots = [self.tree.branches[uid] for uid in last.roots]
            self._project = opening.code_surroundings(self.tree, self.roots[0], check)
            self._use(check)
        for hook in self.on_open:
            hook(self)
        is_slow = self._project.whole or bool(check.setup)
        with contextlib.suppress(ConsentError), self.job("Running the check", is_slow) as job:
            has_changed = any(self.judge.root_has_changed(root, job) for root in self.roots)
            self.catch_up(job, again=has_changed)

    def _adopt(self, subject: Subject, check: Check) -> None:
        self.roots = [opening.find_root(self.tree, subject, self.folder)]
        self._project = subject.project
        self._use(check)

    def _use(self, check: Check) -> None:
        self.judge = self._make_judge(check)
        given = "" if check == self._given else self._given.wording
        opened = Opened(roots=[root.uid for root in self.roots], check=check, given=given)
        last = self.tree.opened
        if self.roots and (
            not last or (last.roots, last.check, last.given) != (opened.roots, check, given)
        ):
            self.tree.add(opened)

    def _make_judge(self, check: Check) -> Judge:
        main = self.roots[0].planted.main if self.roots else None
        if check.source and main and not main.endswith(".py"):
            raise InputError(f"{main} is not Python, so its check must be a command, as a list.")
        runner = Runner(self._project, main, check, self.settings(), self.is_foreign)
        if self._trust:
            remember_trust(runner.trust_subject)
        return Judge(self.tree, runner)

    def _folder_of(self, branch: Branch) -> Path | None:
        return self._project.folder if self.tree.root(branch) in self.roots else None

    # Looking

    def __repr__(self) -> str:
        best = self.best
        return f"<Session {self.name}: {len(self.nodes)} nodes, best {best.id if best else 'none'}>"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.view and self.view._repr_mimebundle_(**options)

    @property
    def root(self) -> Node:
        if not self.roots:
            raise InputError("This session has no code yet. Paste some into its widget.")
        return Node(self, self.roots[0])

    @property
    def nodes(self) -> list[Node]:
        """The root and all that grew from it, except what is trimmed."""
        return [Node(self, branch) for branch in self.tree.visible(self.roots)]

    @property
    def ranked(self) -> list[Node]:
        """Every change, best first."""
        return [Node(self, b) for b in ranked(self.tree.visible(self.roots), self.judge)]

    @property
    def best(self) -> Node | None:
        """The top PASS: the one that most branches agree on, then the smallest."""
        passing = [b for b in self.tree.visible(self.roots) if self.judge.verdict(b).name == "PASS"]
        return next((Node(self, branch) for branch in ranked(passing, self.judge)), None)

    def __getitem__(self, id: int) -> Node:
        if id not in self.tree.by_id:
            raise InputError(f"There is no node {id!r} in this session.")
        return Node(self, self.tree.by_id[id])

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    def similarity(self, a: Node | int, b: Node | int, by: str = "text") -> float:
        """From 0 to 1. `by="behaviour"` compares per-test results instead of the code."""
        one, other = (n.branch if isinstance(n, Node) else self[n].branch for n in (a, b))
        value = self.comparer.similarities([one], [other], by)[0][0]
        if value is None:
            raise InputError("Behaviour can be compared only for nodes that have been run.")
        return value

    def heatmap(self, by: str = "text") -> Any:
        """A plotly figure: leaf by leaf for "text" and "behaviour", node by test for "tests"."""
        return self.comparer.heatmap(by)

    def export(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Writes a notebook that reopens the session (.ipynb), or JSON for BonsAIDE and `load`."""
        return exporting.export(self, Path(path).expanduser(), overwrite)

    def settings(self, model: str | None = None) -> Settings:
        """The settings in force now. Calls, magics and clicks all get theirs here."""
        chosen = {"model": model} if model else {}
        folder = None if self.is_foreign else self._project.folder
        return load_settings(self._arguments | (chosen or self._chosen), folder)

    def use_model(self, model: str, base_url: str | None = None) -> None:
        """Changes the model for the rest of this run. A server given here is sent no key."""
        self._chosen = {"model": model} | (
            {"base_url": base_url, "api_key": ""} if base_url else {}
        )
        self.tree.notify()

    def load_instructions(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Adds a file's text, by default the nearest AGENTS.md, to every prompt from now on."""
        nearby = (f / "AGENTS.md" for f in (self._project.folder, self.folder) if f)
        file = Path(path) if path else next(filter(Path.is_file, nearby), self.folder / "AGENTS.md")
        try:
            if file.stat().st_size > limits.INSTRUCTIONS_BYTES or is_credential(file.resolve()):
                raise ValueError(
                    f"it holds credentials, or over {limits.INSTRUCTIONS_BYTES:,} bytes"
                )
            self.instructions = file.read_text("utf-8-sig").strip()
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot use {file}: {getattr(error, 'strerror', error)}.") from None
        self.tree.notify()
        return file

    # Doing

    def fix(
        self,
        n: int = 4,
        hint: str | None = None,
        model: str | None = None,
        write_tests: bool = False,
    ) -> list[Node]:
        """Grows up to `n` candidate fixes on the root, runs each, and returns them.

        The same call again replays them from the record. Raise `n` for more.
        """
        return self.root.fix(n, hint, model, write_tests)

    def check(self, check: CheckLike) -> None:
        """Sets the check, and judges every node again."""
        new = replace(read_check(check), setup=self.judge.check.setup)
        self.judge.require_runnable(self.root.branch)
        self._make_judge(new)  # fail before anything changes
        if not self.is_click:
            self._given = new
        if not self.is_foreign:
            self._project = opening.refreshed(self._project, new)
        self._use(new)
        with self.job("Judging again") as job:
            self.catch_up(job, again=True)

    def undo(self) -> None:
        """Undoes the latest apply, trim, accepted test edit or waiver."""
        self._report(self.history.undo(self.roots, self.is_click))

    def redo(self) -> None:
        self._report(self.history.redo(self.roots, self.is_click))

    def start(self, code: str, check: CheckLike = None, filename: str | None = None) -> None:
        """Starts a tree from pasted code. The session's earlier trees stay in its record."""
        new = read_check(check)
        subject = read_source(code, new, filename, self.notebook)
        self._adopt(subject, or_own_tests(new, subject))
        with self.job("Running the check") as job:
            self.catch_up(job)

    def grow(
        self,
        node: Node,
        activity: str,
        n: int,
        hint: str | None,
        model: str | None,
        write_tests: bool = False,
    ) -> list[Node]:
        self._require_present(node)
        settings = self.settings(model)
        with self.job(
            f"{activity.capitalize()} on node {node.id}, by {settings.model}", True
        ) as job:
            growth = Growth(
                parent=node.branch,
                activity=activity,
                count=n,
                hint=(hint or "").strip(),
                instructions=self.instructions,
                context=self._given.wording,
                settings=settings,
                judge=self.judge,
                job=job,
                say=self.say,
                prepare=lambda: self.catch_up(job),
            )
            if write_tests and not self.judge.check:
                self._use(growth.write_check())
                growth.judge = self.judge
            return [Node(self, branch) for branch in growth.grow()]

    def edit(self, node: Node, code: str, path: str | None) -> Node:
        self._require_present(node)
        self.judge.require_runnable(node.branch)
        path = path or node.branch.planted.main
        if path is None:
            raise InputError("Say which file of the project to edit: node.edit(code, path).")
        changes = {path: rewrite(node.snapshot, path, code)}
        digest = node.snapshot.changed(changes).digest
        if digest == node.branch.digest:
            raise InputError("The code is unchanged.")
        key = "" if self.is_click else fingerprint(node.branch.uid, "edit", digest)
        known = self.tree.by_key.get(key)
        candidate = Candidate(changes, Provenance("edit"))
        child = (
            self.tree.branches[known.id] if known else self.tree.grow(node.branch, candidate, key)
        )
        with self.job("Running the check") as job:
            self.catch_up(job)
        return Node(self, child)

    def act(self, verb: Verb, node: Node, test: str = "") -> None:
        if verb == "trim" and not node.branch.parent:
            raise InputError("The root cannot be trimmed.")
        if verb == "apply" and node.provenance.problem:
            raise InputError(f"Node {node.id} holds no change. {node.reason}")
        if verb == "waive":
            results = filter(None, [node.result, self.judge.result(self.tree.root(node.branch))])
            if not any(test in result.tests for result in results):
                raise InputError(f"There is no test {test!r}. See node.result.tests for the names.")
        report = self.history.act(verb, node.branch, self.is_click, test)
        is_unproven = verb == "apply" and node.verdict != "PASS"
        self._report(report + f" Its verdict is {node.verdict}." * is_unproven)

    def _report(self, text: str) -> None:
        self.say(text)
        # Accepting or waiving changes what nodes are judged by, and undoing a trim shows old ones.
        if not self.judge.as_recorded and all(
            root.uid in self.tree.complete for root in self.roots
        ):
            with contextlib.suppress(ConsentError), self.job("Judging again") as job:
                self.catch_up(job)

    def _require_present(self, node: Node) -> None:
        if self.tree.root(node.branch) not in self.roots:
            raise InputError(f"Node {node.id} grew from an earlier version of the code.")

    # For interfaces

    def catch_up(self, job: Job, again: bool = False) -> None:
        """Runs every node that has no result for the present check and environment."""
        self.judge.run_all(self.tree.visible(self.roots), job, again)

    @property
    def is_click(self) -> bool:
        return bool(getattr(self._clicks, "active", False))

    @contextlib.contextmanager
    def clicking(self) -> Iterator[None]:
        """Within this, in this thread, calls are new work and never replays."""
        self._clicks.active = True
        try:
            yield
        finally:
            self._clicks.active = False

    @contextlib.contextmanager
    def job(self, title: str, is_slow: bool = False) -> Iterator[Job]:
        job = Job(title, self.is_click, self.tree.notify, is_slow)
        self.jobs.append(job)
        try:
            self.tree.notify()
            yield job
        finally:
            self.jobs.remove(job)
            self.tree.notify()
