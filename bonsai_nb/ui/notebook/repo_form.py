"""A repository as a form: its issues, the steps from issue to fix, and the candidates."""

import threading
from collections.abc import Callable

import ipywidgets as widgets

from bonsai_nb.core.activities import REPRODUCE
from bonsai_nb.core.config import remember_trust
from bonsai_nb.core.errors import Cancelled, ConsentError, InputError
from bonsai_nb.core.job import Job
from bonsai_nb.models import weights
from bonsai_nb.repository.repo import IssueLike, Repo, as_part_of, clicked_session
from bonsai_nb.run import git
from bonsai_nb.session import earlier, reports
from bonsai_nb.session.handles import Node, Session, branch_of, caller_of, state_of
from bonsai_nb.session.issue_work import RankedFile
from bonsai_nb.ui.notebook.forms import STYLE, WIDE, Form, as_alert, as_message, as_text


class RepoForm(Form):
    def __init__(self, repo: Repo):
        self.repo = repo
        self.session: Session | None = None
        self._opened: object = None
        self._places: list[RankedFile] = []
        self._job = Job()
        self._question: tuple[ConsentError, Callable[[], object]] | None = None

        def box(label: str, hint: str) -> widgets.Textarea:
            return widgets.Textarea(description=label, placeholder=hint, rows=2, **WIDE)

        self._url = widgets.Text(
            git.public(repo.location),
            description="Repository",
            placeholder="A git URL or a folder",
            **WIDE,
        )
        self._issues = widgets.Select(description="Issue", rows=5, **WIDE)
        self._issues.layout = {"width": "auto", "display": "none"}
        self._text = box(
            "Issue text", "Paste an issue or an error here, or collect issues and pick one"
        )
        self._test = box(
            "Test",
            "Optional: your own reproduction test. Without one, the issue's example or a model's",
        )
        self._instructions = box(
            "Instructions", "Optional, for every fix: files to leave alone, style, compatibility"
        )
        self._good = widgets.Text(
            description="Worked in",
            placeholder="Optional: a tag, a commit, or a release such as pandas==2.2",
            **WIDE,
        )
        self._count = widgets.BoundedIntText(
            4, min=1, max=64, description="Fixes", layout={"width": "160px"}, style=WIDE["style"]
        )
        self._message = widgets.HTML()
        self._steps = widgets.HTML()
        self._table = widgets.HTML()
        self._tree = widgets.VBox()
        self._actions = [
            self._button("Collect issues", self._collect),
            self._button("Locate", self._locate),
            self._button("Reproduce", self._reproduce),
            self._button("Bisect", self._bisect),
            self._button("Fix", self._fix, "primary"),
            self._button("Choose a model", self._choose_model),
        ]
        self._cancel = widgets.Button(description="Cancel", disabled=True)
        self._cancel.on_click(self._stop)
        self._agree = self._button("", self._consent, "warning")
        self._agree.layout.display = "none"
        rows = [
            [self._url, self._actions[0]],
            [self._text],
            [self._test],
            [self._good],
            [self._instructions],
            [self._count, self._actions[-1]],
            [*self._actions[1:-1], self._cancel],
        ]
        first, *rest = map(widgets.HBox, rows)
        lower = [self._message, self._agree, self._steps, self._table, self._tree]
        super().__init__([widgets.HTML(STYLE), first, self._issues, *rest, *lower])
        self.add_class("bonsai-form")
        self._url.observe(self._on_repository, "value")
        self._text.observe(self._on_text, "value")
        self._issues.observe(self._on_pick, "value")

    # Of the list and the text, the one that was touched last gives the issue.

    def _on_repository(self, _: object) -> None:
        self._issues.options = ()
        self._issues.layout.display = "none"
        self._message.value = ""
        self._draw()

    def _on_text(self, _: object) -> None:
        if self._text.value.strip():
            self._issues.index = None
        self._draw()

    def _on_pick(self, _: object) -> None:
        is_unused = self._issues.value and self._text.value.strip()
        self._text.description = "(Not used)" if is_unused else "Issue text"
        self._draw()

    @property
    def _wanted(self) -> tuple[str, IssueLike]:
        return self._url.value.strip(), self._issues.value or self._text.value.strip()

    # One piece of work at a time

    def _button(self, label: str, work: Callable[[], object], style: str = "") -> widgets.Button:
        def start(_: object) -> None:
            if self._cancel.disabled:  # else it is the second half of a double click
                self._job = Job(clicked=True, on_change=self._progress)
                self._busy(True)
                threading.Thread(target=self._run, args=(work,), daemon=True).start()

        button = widgets.Button(description=label, button_style=style)
        button.on_click(start)
        return button

    def _run(self, work: Callable[[], object]) -> None:
        self._message.value = "Working…"
        self._agree.layout.display = "none"
        try:
            with as_part_of(self._repo(), self._job):
                work()
            self._message.value = ""
        except Cancelled:
            self._message.value = "Cancelled."
        except ConsentError as error:
            self._question = (
                error,
                self._question[1] if self._question and work == self._consent else work,
            )
            self._message.value = as_text(error.question)
            self._agree.description = "Trust and run" if error.kind == "trust" else "Download"
            self._agree.layout.display = None
        except Exception as error:
            self._message.value = as_alert(error)
        self._busy(False)
        self._draw()

    def _busy(self, is_busy: bool) -> None:
        for control in [*self._actions, self._url, self._issues, self._text]:
            control.disabled = is_busy
        self._cancel.disabled = not is_busy

    def _progress(self) -> None:
        steps = "; ".join(f"{step}: {state}" for step, state in list(self._job.steps.items()))
        self._message.value = as_text(f"Working… {steps}")

    def _stop(self, _: object) -> None:
        self._job.cancelled.set()
        for job in list(state_of(self.session).jobs) if self.session else ():
            job.cancelled.set()

    def _consent(self) -> None:
        assert self._question
        question, work = self._question
        if question.kind == "trust":
            remember_trust(question.subject)
        else:
            with caller_of(self._open()).job(f"Downloading {question.subject}") as job:
                weights.download(question.subject, job)
        work()

    # The steps

    def _repo(self) -> Repo:
        if self._url.value.strip() != git.public(self.repo.location):
            self.repo = Repo(self._url.value, False, self.repo.arguments)
        return self.repo

    def _collect(self) -> None:
        issues = self.repo.issues()
        if not issues:
            raise InputError("The repository has no open issues. You can paste one.")
        self._issues.options = [(f"#{issue.number} {issue.title}", issue) for issue in issues]
        self._issues.index = None if self._text.value.strip() else 0
        self._issues.layout.display = None

    def _open(self) -> Session:
        self._job.stop_if_cancelled()
        if self.session is None or self._opened != self._wanted:
            session = clicked_session(self.repo, self._wanted[1])
            state = state_of(session)
            if self.session:
                state.chosen_model = state_of(self.session).chosen_model
                state_of(self.session).widget.close()
            self.session, self._opened, self._places = session, self._wanted, []
            self._tree.children = [state.widget]
            state.widget.on_tree_change.append(self._draw)
            state.tree.notify()
            self._draw()
        return self.session

    def _on_disk(self) -> Session:
        """The session, moved on to the files as they are now."""
        session = self._open()
        earlier.move_on(caller_of(session), session.root.snapshot)
        return session

    def _choose_model(self) -> None:
        state_of(self._open()).widget.show_models()

    def _locate(self) -> None:
        self._places = self._on_disk().locate(self._test.value.strip() or None, limit=5)

    def _reproduce(self) -> None:
        node = self._open().reproduce(self._test.value.strip() or None)
        self._places = self._open().locate(limit=5)
        if node.result:
            node.report()

    def _bisect(self) -> None:
        session = self._on_disk()
        if self._test.value.strip() or not session.reproduction:
            session.reproduce(self._test.value.strip() or None)
        session.bisect(self._good.value)

    def _fix(self) -> None:
        session = self._on_disk()
        if self._test.value.strip():
            session.reproduce(self._test.value)
        self._places = session.locate(limit=5)
        session.fix(self._count.value, self._instructions.value)

    # What is known so far

    def _draw(self) -> None:
        session = self.session
        is_current = self._opened == self._wanted
        self._tree.layout.display = None if is_current else "none"
        if session is None or session.issue is None or not is_current:
            self._steps.value = self._table.value = ""
            return
        state = state_of(session)
        installation = state.judge.runner.installation
        tests = [node for node in session.nodes if branch_of(node).activity is REPRODUCE]
        fixes = session.ranked
        passing = sum(node.verdict == "PASS" for node in fixes)
        places = "; ".join(
            f"{path} ({', '.join(names[:2])})" if names else path
            for path, names in self._places[:3]
        )
        shown = session.reproduction or (tests[-1] if tests else None)
        steps = [
            ("Issue", True, f"{session.issue.title} (recorded as {session.name})"),
            (
                "Set-up",
                not installation or installation.is_ready or None,
                reports.commands(state, state.root).get("setup", "none needed"),
            ),
            ("Baseline", bool(session.root.result) or None, session.root.reason),
            ("Locate", bool(self._places) or None, places),
            (
                "Reproduce",
                shown.verdict == "REPRODUCED" if shown and shown.verdict != "UNCHECKED" else None,
                f"{shown.verdict}: {shown.reason}" if shown else "",
            ),
            (
                "Fix",
                bool(passing) if passing or (fixes and not state.jobs) else None,
                f"{passing} of {len(fixes)} pass" if fixes else "",
            ),
        ]
        marks = {True: "✓", False: "✕", None: "○"}
        rows = (
            f"<tr><td>{marks[is_good]}</td><td>{name}</td><td>{as_message(text)}</td></tr>"
            for name, is_good, text in steps
        )
        self._steps.value = f"<table aria-label='Steps'>{''.join(rows)}</table>"
        titles = "".join(
            f"<th>{title}</th>" for title in ("Node", "Verdict", "Why", "Files", "Open")
        )
        table = f"<table aria-label='Candidates'><tr>{titles}</tr>{''.join(map(_row, fixes[:64]))}</table>"
        self._table.value = table if fixes else ""


def _row(node: Node) -> str:
    """The tree below takes the clicks on these buttons."""

    def link(label: str, tab: str) -> str:
        return f"<button data-node='{node.id}' data-tab='{tab}'>{as_text(label)}</button>"

    cells = [
        link(f"#{node.id} {node.provenance.strategy}", "Diff"),
        node.verdict,
        as_message(node.reason),
        as_text(", ".join(node.changed_files)),
        link("Report", "Report"),
    ]
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
