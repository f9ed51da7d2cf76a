"""A repository, its issues, and a session for one of them."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal

from bonsai_nb.agent import assistant, outline
from bonsai_nb.core import limits
from bonsai_nb.core.check import Check
from bonsai_nb.core.config import Settings
from bonsai_nb.core.edits import unix_newlines
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.events import Issue
from bonsai_nb.core.inputs import read_text
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.core.text import some
from bonsai_nb.repository import github
from bonsai_nb.run import git, python_project
from bonsai_nb.run.interpreter import Interpreter
from bonsai_nb.run.toolchains import Toolchain, detect
from bonsai_nb.session import opening
from bonsai_nb.session.handles import Run, Session
from bonsai_nb.session.history import settle
from bonsai_nb.session.kernel import current_notebook, kernel_shell
from bonsai_nb.session.source import (
    CheckLike,
    Subject,
    or_own_tests,
    read_check,
    read_source,
)

_LFS = b"version https://git-lfs.github.com/spec/"

IssueLike = int | str | os.PathLike[str] | Issue
Command = Sequence[str] | None


class Repo:
    """A git URL, which is cloned once and never changed, or a local folder as it is now."""

    form: ClassVar[Callable[[Repo], Any]]  # how an interface shows one

    def __init__(
        self, location: str | os.PathLike[str] | None, update: bool, arguments: dict[str, Any]
    ):
        self.location = os.fspath(location or "").strip()
        self.arguments = arguments
        self._update = update
        self._view = None
        self._job = Job()  # for cloning, and for asking GitHub
        if re.match(r"(www\.)?github\.com/", self.location):
            self.location = f"https://{self.location}"
        self.is_remote = git.is_url(self.location)
        if self.location and not self.is_remote and not Path(self.location).expanduser().exists():
            raise InputError(
                f"{self.location} is no git URL, and there is no file or folder of that name."
            )

    def __repr__(self) -> str:
        return f"<Repo {git.public(self.location)}>"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        if kernel_shell() is None:
            return None
        self._view = self._view or Repo.form(self)
        return self._view._repr_mimebundle_(**options) | {"text/plain": repr(self)}

    @property
    def path(self) -> Path:
        """The local folder, or the cached clone, which is made on first use."""
        if not self.location:
            raise InputError("Give the repository's URL or folder.")
        if not self.is_remote:
            return Path(self.location).expanduser().resolve()
        update = self._update
        self._update = False
        return git.clone(self.location, self._job, update)

    def _slug(self) -> str:
        url = git.public(self.location) if self.is_remote else git.remote(self.path)
        if slug := github.slug_of(url):
            return slug
        raise InputError(
            f"{git.public(self.location)} is not on GitHub. Give the issue's text or URL."
        )

    def issues(self, limit: int = 200) -> list[Issue]:
        """The newest open issues on GitHub."""
        return github.open_issues(self._slug(), self._job, limit)

    def session(
        self,
        issue: IssueLike | None = None,
        check: CheckLike = None,
        tests: Literal["required", "optional", "none"] = "required",
        **options: Any,
    ) -> Session:
        """A session for an issue: its number, URL or text, or a Path to a file with the text.

        `check`, `setup=` and `build=` replace the commands that are detected; `[]` means none.
        `tests="optional"` allows a project that has none, and `"none"` looks for none.
        Other keywords are those of `Session`. Nothing of the repository runs yet.
        """
        return self._open(issue, check, tests, options)

    def _open(
        self,
        issue: IssueLike | None,
        check: CheckLike,
        tests: str,
        options: dict[str, Any],
        clicked: bool = False,
    ) -> Session:
        settle()
        options = self.arguments | options
        usual, setup, build = (options.pop(step, None) for step in ("check", "setup", "build"))
        given = read_check(check or usual)
        subject = read_source(self.path, given, None, current_notebook())
        if self.is_remote:
            subject.project.origin = git.public(self.location)
        if subject.kind == "notebook":  # it has its own check and its own environment
            if issue is not None:
                raise InputError(
                    "A notebook is fixed by its saved outputs. Give a hint, not an issue."
                )
            return Session(opening.open_session(subject, given, clicked, **options))
        toolchain = _toolchain(subject, given, setup, build)
        if tests == "none":
            toolchain = replace(toolchain, setup=toolchain.setup if setup else (), build=())
        else:
            given = or_own_tests(given, subject) or Check(argv=toolchain.test)
        if not given and subject.kind == "folder" and issue is None and tests == "required":
            raise InputError(f"Found no tests in {subject.project.folder}. Give the command.")
        given = replace(given, build=toolchain.build)
        if not given and issue is not None and tests == "required":
            # The reproduction will be its only test.
            given = replace(given, source="assert True  # the project has no tests of its own\n")

        wanted = self._identify(issue)
        if kernel_shell() and wanted is not None:
            label = (
                f"issue-{wanted[1]}" if isinstance(wanted, tuple) else fingerprint(str(wanted))[:8]
            )
            short = opening.shortened(Path(subject.project.origin or self.path).name)
            options["name"] = options.get("name") or f"{short}-{label}"
        if isinstance(wanted, tuple):
            wanted = _recorded(options, wanted[1]) or github.fetch_issue(*wanted, self._job)
        if wanted is not None and not str(wanted):
            raise InputError("The issue is empty. Say what goes wrong, or paste the error.")
        folder = subject.project.folder
        assert folder
        subject = replace(subject, toolchain=toolchain, issue=wanted, commit=git.commit(folder))
        caller = opening.open_session(subject, given, clicked, **options)
        if isinstance(issue, os.PathLike):
            caller.state.attachments = Path(issue).resolve().parent
        for note in _caveats(subject.project):
            caller.say(note)
        return Session(caller)

    def agent(self, task: str, interactive: bool = False, **options: Any) -> Run:
        """Runs the agent in a new session, judged by the project's tests if it has any."""
        return self.session(**{"tests": "optional", **options}).agent(task, interactive)

    def explain(self, path: str | os.PathLike[str], question: str = "", **settings: Any) -> str:
        """The model's account of one file, from a single request."""
        replay = bool(kernel_shell())
        return assistant.explain(
            self.path / path, question, self._settings(settings), Job(), replay=replay
        )

    def draft_commit(self, hint: str = "", **settings: Any) -> assistant.CommitDraft | None:
        """A conventional message for what is staged, or None if nothing is. It commits nothing."""
        replay = bool(kernel_shell())
        return assistant.draft_commit(
            self._own_folder, hint, self._settings(settings), Job(), replay=replay
        )

    def commit(self, draft_id: str) -> str:
        """Confirms a draft, if what is staged is still what it was written for."""
        return assistant.commit(self._own_folder, draft_id)

    def map(self, depth: int | None = None) -> str:
        """The tree of the files that the agent sees, with their classes and functions."""
        return assistant.Text(outline.draw(assistant.symbols(self.path), depth))

    def init(self) -> str:
        """Writes a starter `.bonsaiignore` and `bonsai.toml`, unless they are there."""
        return assistant.init(self._own_folder)

    @property
    def _own_folder(self) -> Path:
        if self.is_remote:
            raise InputError("This needs a folder: a URL's cached clone is never changed.")
        return self.path

    def _settings(self, given: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in self.arguments.items() if k in Settings.model_fields} | given

    def _identify(self, issue: IssueLike | None) -> tuple[str, int] | Issue | None:
        """An address on GitHub, or the issue itself."""
        if isinstance(issue, Issue):  # one from a list has no comments yet
            return (issue.url and github.issue_address(issue.url)) or issue
        if issue is None:
            return None
        text = read_text(Path(issue)) if isinstance(issue, os.PathLike) else str(issue)
        if len(text) > limits.ISSUE_CHARACTERS:
            raise InputError(f"The issue is longer than {limits.ISSUE_CHARACTERS:,} characters.")
        if number := re.fullmatch(r"#?(\d+)", text.strip()):
            return self._slug(), int(number[1])
        title, _, body = unix_newlines(text).removeprefix("\ufeff").strip().partition("\n")
        return github.issue_address(text) or Issue(title.lstrip("# "), body.strip("\r\n").rstrip())


def repo(
    location: str | os.PathLike[str] | None = None, update: bool = False, **options: Any
) -> Repo:
    """Opens a git URL or a local folder. In a notebook it shows as a form.

    `update` fetches a URL's newest commit. Other keywords go to each of its sessions.
    """
    return Repo(location, update, options)


def clicked_session(repo: Repo, issue: IssueLike) -> Session:
    """`repo.session(issue)`, for a form."""
    return repo._open(issue, None, "required", {}, clicked=True)


@contextmanager
def as_part_of(repo: Repo, job: Job) -> Iterator[None]:
    """So that a form can show and cancel a clone, or a wait for GitHub."""
    repo._job = job
    try:
        yield
    finally:
        repo._job = Job()


def _recorded(options: dict[str, Any], number: int) -> Issue | None:
    """Run All asks GitHub no more than it asks a model."""
    if not options.get("name"):
        return None
    notebook = current_notebook()
    folder = options.get("records") or (notebook.parent if notebook else Path.cwd())
    opened = opening.open_tree(options["name"], Path(folder), notebook).opened
    return opened.issue if opened and opened.issue and opened.issue.number == number else None


def _toolchain(subject: Subject, check: Check, setup: Command, build: Command) -> Toolchain:
    project = subject.project
    found = detected = detect(project.files | project.extras) or Toolchain("", ())
    if not project.origin and (check or _is_installed(project, found)):
        found = replace(found, setup=(), variables={})  # the user's own environment will do
    if setup is not None:
        # A Python project's own command still gets an environment of its own to install into.
        first = detected.setup[:1] if detected.name == "Python" else ()
        found = replace(found, setup=(*first, _words(setup)) if setup else ())
    return replace(
        found, build=_words(build) if build is not None else () if check else found.build
    )


def _words(command: Sequence[str]) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(command) if isinstance(command, str) else command)
    except ValueError as error:
        raise InputError(f"Cannot read the command {command!r}: {error}.") from None


def _is_installed(project: Project, toolchain: Toolchain) -> bool:
    if toolchain.name == "Python":
        interpreter = Interpreter.of(project.folder)
        return not project.whole or python_project.is_satisfied_by(interpreter, project.files)
    return "node_modules" in project.links


def _caveats(project: Project) -> list[str]:
    assert project.folder
    notes = []
    if missing := git.empty_submodules(project.folder):
        notes.append(
            f"These submodules are not checked out: {', '.join(missing)}. If the tests need them, "
            "clone with --recurse-submodules yourself and open that folder."
        )
    if pointers := [path for path, file in project.files.items() if file.data.startswith(_LFS)]:
        notes.append(
            f"These files are kept in Git LFS, and were not fetched: {some(pointers)}. If the tests "
            "need them, run `git lfs pull` in a clone of your own and open that folder."
        )
    if large := [name for name, path in project.links.items() if path.is_file()]:
        size = limits.FILE_BYTES // limits.MB
        notes.append(
            f"Runs can read but not change these files over {size} MB: {', '.join(large[:5])}."
        )
    return notes
