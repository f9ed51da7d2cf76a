"""A form that starts, stops and resumes a reduction."""

import shlex
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from bonsai_nb.core.config import remember_trust
from bonsai_nb.core.errors import Cancelled, ConsentError, InputError
from bonsai_nb.core.job import Job
from bonsai_nb.reducer.options import MODES
from bonsai_nb.reducer.reducer import Reducer
from bonsai_nb.reducer.result import Reduction
from bonsai_nb.reducer.start import begin
from bonsai_nb.ui.notebook.forms import STYLE, WIDE, Form, as_alert, as_text
from bonsai_nb.ui.notebook.reduction_view import ReductionView

Make = Callable[[Job], Reducer]


class ReduceForm(Form):
    def __init__(self, folder: Path, arguments: dict[str, Any], executor: Any = None):
        self.result: Reduction | None = None
        self._arguments = arguments
        self._executor = executor
        self._job = Job()
        self._question: tuple[ConsentError, Make] | None = None

        def field(label: str, value: object, hint: str) -> widgets.Text:
            return widgets.Text(str(value or ""), description=label, placeholder=hint, **WIDE)

        self._command = field("Command", "", "The command that fails, or a notebook: npm test")
        self._folder = field("Folder", folder, "The project")
        self._match = field("Match", arguments.get("match"), "Optional: text of the failure")
        self._runs = field("Candidates", arguments.get("max_runs"), "250")
        modes = [("as configured", ""), *((mode, mode) for mode in MODES)]
        self._mode = widgets.Dropdown(
            options=modes, value=arguments.get("mode") or "", description="Mode", **WIDE
        )
        self._start = self._button("Reduce", lambda: self._begin, "primary")
        self._resume = self._button("Resume", lambda: self._go_on)
        self._agree = self._button("Trust and run", self._consent, "warning")
        self._agree.layout.display = "none"
        self._stop = widgets.Button(description="Stop", disabled=True)
        self._stop.on_click(lambda _: self._job.cancelled.set())
        self._message = widgets.HTML()
        self._below = widgets.VBox()
        rows = [
            [self._command],
            [self._folder],
            [self._match],
            [self._mode, self._runs],
            [self._start, self._stop, self._resume, self._agree],
        ]
        super().__init__(
            [widgets.HTML(STYLE), *map(widgets.HBox, rows), self._message, self._below]
        )
        self.add_class("bonsai-form")

    def _button(self, label: str, choose: Callable[[], Make], style: str = "") -> widgets.Button:
        def start(_: object) -> None:
            if self._start.disabled:  # the second half of a double click
                return
            self._job = Job(clicked=True, on_change=self._progress)
            self._busy(True)
            threading.Thread(target=self._run, args=(choose(),), daemon=True).start()

        button = widgets.Button(description=label, button_style=style)
        button.on_click(start)
        return button

    def _begin(self, job: Job) -> Reducer:
        try:
            words = shlex.split(self._command.value)
        except ValueError as error:
            raise InputError(f"Cannot read the command: {error}.") from None
        if not words:
            raise InputError("Type the command that fails.")
        typed = {"match": self._match.value, "max_runs": self._runs.value, "mode": self._mode.value}
        arguments = self._arguments | {name: value or None for name, value in typed.items()}
        return begin(words, Path(self._folder.value), arguments, job, executor=self._executor)

    def _go_on(self, job: Job) -> Reducer:
        place = Path(self._folder.value).expanduser().resolve()
        return Reducer.resume(place, job, self._arguments.get("oracle"), self._executor)

    def _consent(self) -> Make:
        assert self._question
        question, make = self._question
        remember_trust(question.subject)
        return make

    def _run(self, make: Make) -> None:
        self._agree.layout.display = "none"
        self._below.children = []
        try:
            reducer = make(self._job)
            reducer.wants_snippet = True
            view = ReductionView(reducer.result, "click")
            reducer.on_change = view.follow
            self._below.children = [view]
            self.result = reducer.run()
            view.draw()
            self._message.value = ""
        except ConsentError as error:
            self._question = (error, make)
            self._agree.layout.display = None
            self._message.value = as_text(error.question)
        except Cancelled:
            self._message.value = "Stopped before anything was reduced."
        except Exception as error:
            self._message.value = as_alert(error)
            self._below.children = []
        self._busy(False)

    def _progress(self) -> None:
        steps = list(self._job.steps.items())
        self._message.value = as_text("; ".join(f"{step}: {state}" for step, state in steps))

    def _busy(self, is_busy: bool) -> None:
        self._start.disabled = self._resume.disabled = is_busy
        self._stop.disabled = not is_busy
