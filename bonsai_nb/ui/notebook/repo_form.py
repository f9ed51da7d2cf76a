"""A repository as a form: its issues, the steps from issue to fix, and the candidates."""

import threading
from collections.abc import Callable

import ipywidgets as widgets

from bonsai_nb.core.activities import REPRODUCE
from bonsai_nb.core.config import remember_trust
from bonsai_nb.core.errors import ConsentError, InputError
from bonsai_nb.models import weights
from bonsai_nb.repository.repo import IssueLike, Repo, clicked_session
from bonsai_nb.run import git
from bonsai_nb.session import reports
from bonsai_nb.session.handles import Node, Session, branch_of, caller_of, state_of
from bonsai_nb.session.issue_work import RankedFile
from bonsai_nb.ui.notebook.forms import STYLE, WIDE, Form, as_alert, as_text


class RepoForm(Form):
    def __init__(self, repo: Repo):
        self.repo = repo
        self.session: Session | None = None
        self._opened: object = None
        self._places: list[RankedFile] = []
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
            "Test", "Optional: your own reproduction test. Without one, the model writes it"
        )
        self._instructions = box(
            "Instructions", "Optional, for every fix: files to leave alone, style, compatibility"
        )
        self._good = widgets.Text(
            description="Worked in",
            placeholder="Optional: a tag, a commit, or a release such as pandas==2.2",
            **WIDE,
        )
        self._model = widgets.Text(
            repo.arguments.get("model") or "",
            description="Model",
            placeholder="The one in your settings",
            **WIDE,
        )
        self._count = widgets.BoundedIntText(
            4, min=1, max=64, description="Fixes", layout={"width": "150px"}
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
            [self._model, self._count],
            [*self._actions[1:], self._cancel],
        ]
        first, *rest = map(widgets.HBox, rows)
        lower = [self._message, self._agree, self._steps, self._table, self._tree]
        super().__init__([widgets.HTML(STYLE), first, self._issues, *rest, *lower])
        self.add_class("bonsai-form")

    def _button(self, label: str, work: Callable[[], object], style: str = "") -> widgets.Button:
        button = widgets.Button(description=label, button_style=style)
        button.on_click(
            lambda _: threading.Thread(target=self._run, args=(work,), daemon=True).start()
        )
        return button

    def _run(self, work: Callable[[], object]) -> None:
        self._busy(True)
        self._message.value = "Working…"
        self._agree.layout.display = "none"
        try:
            work()
            self._message.value = ""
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
        for button in self._actions:
            button.disabled = is_busy
        self._cancel.disabled = not is_busy

    def _stop(self, _: object) -> None:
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
            self._issues.options = ()
        return self.repo

    def _collect(self) -> None:
        issues = self._repo().issues()
        if not issues:
            raise InputError("The repository has no open issues. You can paste one.")
        self._issues.options = [(f"#{issue.number} {issue.title}", issue) for issue in issues]
        self._issues.index = 0
        self._issues.layout.display = None

    def _open(self) -> Session:
        repo = self._repo()
        issue: IssueLike = self._text.value.strip() or self._issues.value or ""
        if self.session is None or self._opened != (repo.location, issue):
            self.session = clicked_session(repo, issue)
            self._opened = (repo.location, issue)
            self._places = []
            widget = state_of(self.session).widget
            self._tree.children = [widget]
            widget.on_tree_change.append(self._draw)
        if self._model.value.strip():
            state_of(self.session).use_model(self._model.value.strip())
        return self.session

    def _locate(self) -> None:
        self._places = self._open().locate(self._test.value.strip() or None, limit=5)

    def _reproduce(self) -> None:
        node = self._open().reproduce(self._test.value.strip() or None)
        self._places = self._open().locate(limit=5)
        if node.result:
            node.report()

    def _bisect(self) -> None:
        session = self._open()
        if self._test.value.strip() or not session.reproduction:
            session.reproduce(self._test.value.strip() or None)
        session.bisect(self._good.value)

    def _fix(self) -> None:
        session = self._open()
        if self._test.value.strip():
            session.reproduce(self._test.value)
        self._places = session.locate(limit=5)
        session.fix(self._count.value, self._instructions.value)

    # What is known so far

    def _draw(self) -> None:
        session = self.session
        if session is None or session.issue is None:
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
        report = shown and reports.summary(state, branch_of(shown))["reports"]
        where = f" Reports: {report}" if report else ""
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
                f"{shown.verdict}: {shown.reason}{where}" if shown else "",
            ),
            (
                "Fix",
                bool(passing) if passing or (fixes and not state.jobs) else None,
                f"{passing} of {len(fixes)} pass" if fixes else "",
            ),
        ]
        marks = {True: "✓", False: "✕", None: "○"}
        rows = (
            f"<tr><td>{marks[is_good]}</td><td>{name}</td><td>{as_text(text)}</td></tr>"
            for name, is_good, text in steps
        )
        self._steps.value = f"<table aria-label='Steps'>{''.join(rows)}</table>"
        titles = "".join(
            f"<th>{title}</th>" for title in ("Node", "Verdict", "Why", "Files", "Details")
        )
        table = f"<table aria-label='Candidates'><tr>{titles}</tr>{''.join(map(_row, fixes[:64]))}</table>"
        self._table.value = table if fixes else ""


def _row(node: Node) -> str:
    facts = reports.summary(state_of(node.session), branch_of(node))
    commands = "\n".join(f"{step}: {command}" for step, command in facts["commands"].items())
    folded = {
        "Diff": node.diff[:20_000],
        "Commands": commands,
        "Clone and reports": facts["reports"],
    }
    details = "".join(
        f"<details><summary>{title}</summary><pre>{as_text(text)}</pre></details>"
        for title, text in folded.items()
        if text
    )
    cells = [
        f"#{node.id} {facts['plan']}",
        node.verdict,
        node.reason,
        ", ".join(node.changed_files),
    ]
    return f"<tr>{''.join(f'<td>{as_text(cell)}</td>' for cell in cells)}<td style='min-width: 150px'>{details}</td></tr>"
