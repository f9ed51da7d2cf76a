"""What a session holds: its tree, project, check, settings and jobs. `Session` adds the verbs."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from bonsai_nb.core import limits
from bonsai_nb.core.check import Check
from bonsai_nb.core.config import Settings, load_settings, remember_trust
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.events import Issue, Opened
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project, read_project
from bonsai_nb.core.secrets import is_credential
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.core.tree import Branch, Tree
from bonsai_nb.running.remote_runner import RemoteRunner
from bonsai_nb.running.runner import Runner
from bonsai_nb.session import opening
from bonsai_nb.session.history import History, same_place
from bonsai_nb.session.judge import Judge
from bonsai_nb.session.place import is_click
from bonsai_nb.session.source import Subject


class SessionState:
    executor: Any = None

    def _set_up(
        self, tree: Tree, name: str, folder: Path, arguments: dict[str, Any], trust: bool
    ) -> None:
        self.tree, self.name, self.folder = tree, name, folder
        self.jobs: list[Job] = []
        self.say: Callable[[str], None] = lambda text: print(text, file=sys.stderr)
        self.view: Any = None  # the widget, in a kernel
        self.instructions = ""
        self.is_foreign = False
        self.issue: Issue | None = None
        self._subject: Subject | None = None
        self.history = History(tree, self._folder_of)
        self.roots: list[Branch] = []
        self._arguments, self._trust = arguments, trust
        self._chosen: dict[str, Any] = {}
        self.project = Project()
        self._given = Check()  # the check as cells last set it, which a click does not change
        self.judge = self._make_judge(Check())

    def _adopt(self, subject: Subject, check: Check) -> None:
        self.roots = [opening.find_root(self.tree, subject, self.folder)]
        self._subject, self.project, self.issue = subject, subject.project, subject.issue
        self.is_foreign = bool(subject.project.origin)
        self.history.looks_back = True
        self._use(check)

    def edits_since(self, known: Snapshot, adopt: bool) -> list[str]:
        """The files in which the folder now differs. With `adopt`, it then becomes the root."""
        if not self._subject or not self.project.whole or self.is_foreign:
            return []
        assert self.project.folder
        project = read_project(self.project.folder, main=self.roots[0].planted.main)
        paths = {*known, *project.files}
        edited = sorted(path for path in paths if known.get(path) != project.files.get(path))
        if edited and adopt:
            self._adopt(replace(self._subject, project=project), self.judge.check)
        return edited

    def _use(self, check: Check) -> None:
        self.judge = self._make_judge(check)
        given = "" if check == self._given else self._given.wording
        roots, commit = (
            [root.uid for root in self.roots],
            self._subject.commit if self._subject else "",
        )
        opened = Opened(roots=roots, check=check, given=given, issue=self.issue, commit=commit)
        last = self.tree.opened
        if roots and (
            not last
            or last.model_copy(update={"id": "", "order": 0, "time": 0}).to_json()
            != opened.to_json()
        ):
            self.tree.add(opened)

    def _make_judge(self, check: Check) -> Judge:
        main = self.roots[0].planted.main if self.roots else None
        if check.source and main and not main.endswith(".py"):
            raise InputError(f"{main} is not Python, so its check must be a command, as a list.")
        toolchain, issue = self._subject.toolchain if self._subject else None, str(self.issue or "")
        given = (self.project, main, check, self.settings(), self.is_foreign, toolchain, issue)
        # The state that earlier cells leave is kept in a process here.
        is_remote = self.executor is not None and not check.setup
        runner = RemoteRunner(self.executor, *given) if is_remote else Runner(*given)
        if self._trust:
            remember_trust(runner.trust_subject)
        return Judge(self.tree, runner)

    def _folder_of(self, branch: Branch) -> Path | None:
        if self.project.origin:
            raise InputError(
                "A cached clone is never changed. Take node.diff, or the folder of node.report()."
            )
        root = self.tree.root(branch)
        is_earlier = self.history.looks_back and same_place(root, self.roots)
        return self.project.folder if root in self.roots or is_earlier else None

    # Settings

    def settings(self, model: str | None = None, max_steps: int | None = None) -> Settings:
        """The settings in force now. Calls, magics and clicks all get theirs here."""
        chosen = {"model": model} if model else {}
        folder = None if self.is_foreign else self.project.folder
        limit = {} if max_steps is None else {"max_steps": max_steps}
        return load_settings(self._arguments | (chosen or self._chosen) | limit, folder)

    def use_model(self, model: str, base_url: str | None = None) -> None:
        """Changes the model for the rest of this run. A server given here is sent no key."""
        self._chosen = {"model": model} | (
            {"base_url": base_url, "api_key": ""} if base_url else {}
        )
        self.tree.notify()

    def load_instructions(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Adds a file's text, by default the nearest AGENTS.md, to every prompt from now on."""
        nearby = (f / "AGENTS.md" for f in (self.project.folder, self.folder) if f)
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

    @property
    def call_context(self) -> tuple[str, str]:
        """What, besides its arguments, makes a call the same call as in an earlier run."""
        return self.instructions, self._given.wording + str(self.issue or "")

    # Work

    def catch_up(self, job: Job, again: bool = False) -> None:
        """Runs every node that has no result for the present check and environment."""
        self.judge.run_all(self.tree.visible(self.roots), job, again)

    @contextlib.contextmanager
    def job(self, title: str, is_slow: bool = False) -> Iterator[Job]:
        job = Job(title, is_click(), self.tree.notify, is_slow)
        self.jobs.append(job)
        try:
            self.tree.notify()
            yield job
        finally:
            self.jobs.remove(job)
            self.tree.notify()
