"""A session: one tree, its check, and the verbs that grow and prune it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from bonsai_nb.core.check import Check
from bonsai_nb.core.config import load_settings
from bonsai_nb.core.edits import rewrite
from bonsai_nb.core.errors import ConflictError, ConsentError, InputError, ModelError
from bonsai_nb.core.events import Noted, Provenance
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.core.tree import Branch, Candidate, Tree
from bonsai_nb.core.verdict import is_added
from bonsai_nb.session import exporting, issue_work, opening
from bonsai_nb.session.agents import Agents
from bonsai_nb.session.applying import applicable, to_apply
from bonsai_nb.session.comparing import Comparer
from bonsai_nb.session.growing import Growth
from bonsai_nb.session.history import Verb
from bonsai_nb.session.issue_work import Place, TextOrPath
from bonsai_nb.session.node import Node
from bonsai_nb.session.place import current_notebook, is_click, kernel_shell
from bonsai_nb.session.ranking import ranked
from bonsai_nb.session.runs import Run
from bonsai_nb.session.source import (
    CheckLike,
    SourceLike,
    Subject,
    or_own_tests,
    read_check,
    read_source,
)
from bonsai_nb.session.state import SessionState


class Session(SessionState):
    """A tree of candidate changes to some code, each judged by running a check.

    `source` is code, a function, or a Path to a file or folder; with none, the widget asks for it.
    `check` is Python source or an argv list. `name` is what the record is kept under. `filename`
    gives pasted code its language. `notebook` and `records`, the folder for the journal, are
    found by themselves. Checks go to `executor`, such as a Dask client, if one is given.
    Other keywords are settings (docs/configuration.md).
    """

    on_open: ClassVar[list[Callable[[Session], None]]] = []  # how an interface learns of one

    def __init__(
        self,
        source: SourceLike | Subject | None = None,
        check: CheckLike = None,
        name: str | None = None,
        model: str | None = None,
        trust: bool = False,
        *,
        filename: str | None = None,
        notebook: str | os.PathLike[str] | None = None,
        records: str | os.PathLike[str] | None = None,
        executor: Any = None,
        **settings: Any,
    ):
        given = read_check(check)
        self.notebook = Path(notebook).resolve() if notebook else current_notebook()
        if self.notebook and not self.notebook.is_file():
            raise InputError(f"There is no notebook {self.notebook}.")
        subject = None if source is None else read_source(source, given, filename, self.notebook)
        given = or_own_tests(given, subject)
        arguments = {"model": model, **settings}
        # A bad setting fails before anything is written.
        is_own = subject and not subject.project.origin
        load_settings(arguments, subject.project.folder if subject and is_own else None)

        folder = Path(records or (self.notebook.parent if self.notebook else Path.cwd())).resolve()
        is_kept = name is not None or self.notebook or kernel_shell()
        name = opening.default_name(subject, given, folder) if name is None else name
        tree = opening.open_tree(name, folder, self.notebook) if is_kept else Tree()
        self.executor = executor
        self._set_up(tree, name, folder, arguments, trust)
        self._open(subject, given)

    def _open(self, subject: Subject | None, given: Check) -> None:
        last, self._given = self.tree.opened, given
        # A check that was set by a click holds until the cell's own check changes.
        is_replaced = last and last.given == given.wording
        check = replace(last.check, setup=given.setup) if last and is_replaced else given
        if subject:
            self._adopt(subject, check)
        elif last:
            self.roots = [self.tree.branches[uid] for uid in last.roots]
            self.project = opening.code_surroundings(self.tree, self.roots[0], check)
            self._use(check)
        for hook in self.on_open:
            hook(self)
        if self.issue:  # locating needs no run, and the suite may be long
            return
        is_slow = self.project.whole or bool(check.setup)
        with contextlib.suppress(ConsentError), self.job("Running the check", is_slow) as job:
            samples = [*self.roots, *([best.branch] if (best := self.best) else [])]
            has_changed = any(self.judge.has_changed(branch, job) for branch in samples)
            self.catch_up(job, again=has_changed)

    # Looking

    @cached_property
    def comparer(self) -> Comparer:
        return Comparer(self)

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

    # Doing

    def fix(
        self,
        n: int = 4,
        hint: str | None = None,
        model: str | None = None,
        write_tests: bool = False,
    ) -> list[Node]:
        """Grows up to `n` candidate fixes on the root, runs each, and returns them.

        The same call again replays them from the record. Raise `n` for more. For an issue they
        grow on its reproduction, which is written first, and get one repair round if none passes.
        """
        if self.issue or self.reproduction:
            return issue_work.fix(self, n, hint, model)
        return (self.root.reduced or self.root).fix(n, hint, model, write_tests)

    def reduce(self, node: Node | None = None, **options: Any) -> Node:
        """Shrinks the code while the reproduction, or else the check, fails in the same way.

        Returns the smallest step, on which `fix` then grows. Options are `bonsai.reduce`'s.
        """
        from bonsai_nb.session import reducing  # tree-sitter, which most sessions never need

        node = node or self.reproduction or self.root
        self._require_present(node)
        return reducing.reduce(self, node, options)

    def locate(
        self, test: TextOrPath | None = None, ask: bool = False, limit: int = 10
    ) -> list[Place]:
        """Ranks files and their functions by the issue, and by what a failing test runs.

        With `ask`, the model adds search terms.
        """
        return issue_work.locate(self, test, ask, limit)

    def reproduce(
        self, test: TextOrPath | None = None, hint: str | None = None, model: str | None = None
    ) -> Node:
        """Grows a node that adds a test for the issue: yours (source or a Path), or the model's."""
        return issue_work.reproduce(self, test, hint, model)

    @property
    def reproduction(self) -> Node | None:
        """The node whose test fixes must make pass."""
        return issue_work.reproduction(self)

    def patch(self, *patches: TextOrPath) -> list[Node]:
        """Judges your own unified diffs, as text or Paths, in the same way as a model's fixes."""
        return issue_work.patch(self, patches)

    def agent(
        self,
        task: str | None = None,
        interactive: bool = False,
        max_steps: int | None = None,
        model: str | None = None,
    ) -> Run:
        """Lets the model work on a task, by default the issue. Each step that changes files is a node.

        With `interactive` it returns at each diff and command, until `approve` or `reject`.
        The same call again replays the run, or goes on with it if it was interrupted.
        """
        return (self.reproduction or self.root).agent(task, interactive, max_steps, model)

    def attempts(
        self,
        task: str | None = None,
        n: int = 3,
        max_steps: int | None = None,
        model: str | None = None,
    ) -> list[Run]:
        """`n` separate runs of the agent on one task, to compare."""
        order = self.agents.order(task, (self.reproduction or self.root).branch)
        return self.agents.attempts(order, n, model=model, max_steps=max_steps)

    def chat(self, text: str, interactive: bool = False) -> Run:
        """Says something to the agent, which remembers the earlier calls of `chat` and their changes."""
        agents, start = self.agents, (self.reproduction or self.root).branch
        if agents.chat in agents.runs and agents.chat:
            agents.chat = agents.chat.reply(text, interactive)
        else:
            agents.chat = agents.start(
                agents.order(text, start, interactive=interactive, chat=True)
            )
        return agents.chat

    @property
    def runs(self) -> list[Run]:
        """The agent's runs, oldest first."""
        return self.agents.runs

    @cached_property
    def agents(self) -> Agents:
        return Agents(self)

    def check(self, check: CheckLike) -> None:
        """Sets the check, and judges every node again."""
        new = replace(read_check(check), setup=self.judge.check.setup, build=self.judge.check.build)
        self.judge.require_runnable(self.root.branch)
        self._make_judge(new)  # fail before anything changes
        if not is_click():
            self._given = new
        if not self.is_foreign:
            self.project = opening.refreshed(self.project, new)
        self._use(new)
        with self.job("Judging again") as job:
            self.catch_up(job, again=True)

    def undo(self) -> None:
        """Undoes the latest apply, trim, accepted test edit or waiver."""
        self._report(self.history.undo(self.roots, is_click()))

    def redo(self) -> None:
        self._report(self.history.redo(self.roots, is_click()))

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
        retry_of: Node | None = None,
    ) -> list[Node]:
        self._require_present(node)
        settings = self.settings(model)
        title = f"{activity.capitalize()} on node {node.id}, by {settings.model}"
        with self.job(title, is_slow=True) as job:
            growth = Growth(
                self,
                node.branch,
                activity,
                n,
                hint,
                settings,
                job,
                retry_of.branch if retry_of else None,
            )
            if write_tests and not self.judge.check:
                self._use(growth.write_check())
            return [Node(self, branch) for branch in growth.grow()]

    def repair(self, nodes: list[Node], hint: str | None, model: str | None) -> list[Node]:
        """One more fix on each of these, side by side."""
        settings = self.settings(model)
        with self.job(f"Repairs by {settings.model}", is_slow=True) as job:

            def repair(node: Node) -> list[Branch]:
                try:
                    return Growth(
                        self, node.branch, "fix", 1, hint, settings, job, is_quiet=True
                    ).grow()
                except ModelError as error:
                    self.tree.add(Noted(text=f"Node {node.id} got no repair. {error}"))
                    return []

            grown = [Node(self, child) for found in job.map(repair, nodes, 4) for child in found]
        self.say(
            f"Repairs: {', '.join(node.verdict for node in grown) or 'no reply; see the log'}."
        )
        return grown

    def edit(self, node: Node, code: str, path: str | os.PathLike[str] | None) -> Node:
        self.judge.require_runnable(node.branch)
        name = Path(path).as_posix() if path else node.branch.planted.main
        if name is None or not isinstance(code, str):
            raise InputError(
                "Give the new text, and for a project its path: node.edit(code, path)."
            )
        file = rewrite(node.snapshot, name, code)
        if file == node.snapshot.get(name):
            raise InputError("The code is unchanged.")
        return self.propose(node, Candidate({name: file}, Provenance("edit")))

    def propose(self, parent: Node, candidate: Candidate) -> Node:
        return self.propose_all(parent, [candidate])[0]

    def propose_all(self, parent: Node, candidates: list[Candidate]) -> list[Node]:
        """Grows and runs changes that the user made. The same change is the same node."""
        self._require_present(parent)
        grown = []
        for candidate in candidates:
            digest = parent.snapshot.changed(candidate.changes).digest
            key = fingerprint(parent.branch.uid, digest, vars(candidate.provenance))
            known = self.tree.branches.get(getattr(self.tree.by_key.get(key), "id", ""))
            if known and is_click() and known not in self.tree.visible(self.roots):
                known, key = None, ""  # it was trimmed, and is now wanted again
            grown.append(known or self.tree.grow(parent.branch, candidate, key))
        with self.job("Running the check", self.project.whole) as job:
            self.catch_up(job)
        return [Node(self, branch) for branch in grown]

    def act(self, verb: Verb, node: Node, test: str = "") -> None:
        if verb == "trim" and not node.branch.parent:
            raise InputError("The root cannot be trimmed.")
        if verb == "apply" and node.branch.reduced:
            raise InputError(f"Node {node.id} is only a view of the code. Apply a fix grown on it.")
        if verb == "apply" and node.provenance.problem:
            raise InputError(f"Node {node.id} holds no change. {node.reason}")
        if verb == "apply" and self.tree.root(node.branch) not in self.roots:
            raise ConflictError("The project that this node came from is missing or has changed.")
        if verb == "waive":
            results = filter(None, [node.result, self.judge.result(self.tree.root(node.branch))])
            if not any(test in result.tests for result in results):
                raise InputError(f"There is no test {test!r}. See node.result.tests for the names.")
        judged = to_apply(self.judge, node.branch) if verb == "apply" else None
        report = self.history.act(verb, node.branch, is_click(), test, judged)
        is_unproven = verb == "apply" and node.verdict != "PASS"
        self._report(report + f" Its verdict is {node.verdict}." * is_unproven)

    def left_out(self, node: Node) -> list[str]:
        """The files whose changes an apply would not write, until the node's tests are accepted."""
        written, own = applicable(self.judge, node.branch), node.snapshot
        return [p for p in node.changed_files if written.get(p) != own.get(p) and not is_added(p)]

    def _report(self, text: str) -> None:
        self.say(text)
        # Accepting or waiving changes what nodes are judged by, and undoing a trim shows old ones.
        can_run = all(root.uid in self.tree.complete for root in self.roots)
        if can_run and not self.judge.as_recorded:
            with contextlib.suppress(ConsentError), self.job("Judging again") as job:
                self.catch_up(job)

    def _require_present(self, node: Node) -> None:
        if self.tree.root(node.branch) not in self.roots:
            raise InputError(f"Node {node.id} grew from an earlier version of the code.")
