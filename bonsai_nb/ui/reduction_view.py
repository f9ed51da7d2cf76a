"""A reduction as it stands: its curve, its files to browse, and what had to stay."""

import time

import ipywidgets as widgets
import plotly.graph_objects as go

from bonsai_nb.analysis.curves import size_trace
from bonsai_nb.core.edits import is_text, text_of
from bonsai_nb.reducing.result import Reduction, amount
from bonsai_nb.ui.forms import STYLE, as_text

_LISTED, _CHARACTERS = 300, 50_000


class ReductionView(widgets.VBox):  # type: ignore[misc]
    def __init__(self, result: Reduction):
        self._result, self._drawn = result, 0.0
        self._headline, self._code, self._log = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self._curve = go.FigureWidget(result.plot())
        self._curve._config = {"displayModeBar": False}  # it has a button that uploads
        self._files = widgets.Select(rows=10, layout={"width": "260px", "flex": "none"})
        self._files.observe(lambda _: self._open(), "value")
        self._code.layout = {"flex": "1", "max_height": "340px", "overflow": "auto"}
        browser = widgets.HBox([self._files, self._code])
        super().__init__([widgets.HTML(STYLE), self._headline, self._curve, browser, self._log])
        self.add_class("bonsai-form")
        self.draw()

    def follow(self, _: Reduction) -> None:
        if time.monotonic() - self._drawn > 0.3:
            self.draw()

    def draw(self) -> None:
        result, self._drawn = self._result, time.monotonic()
        if not result.steps:
            return
        lines = [
            f"{amount(result.steps[0])} → {amount(result.steps[-1])}, in {result.runs} runs",
            f"It fails with {result.failure}",
            *([f"Written to {result.output}"] if result.output else []),
            *result.problems,
            *result.notes,
        ]
        state = result.state if result.seconds else "Reducing…"
        self._headline.value = f"<b role='status'>{as_text(state)}</b><br>" + "<br>".join(
            map(as_text, lines)
        )
        self._curve.data[0].update(size_trace(result.points))
        self._curve._repr_mimebundle_()  # or a figure that is not yet drawn would miss the update
        paths, chosen = sorted(result.files)[:_LISTED], self._files.value
        if list(self._files.options) != paths:
            self._files.options = paths
        largest = max(paths, key=lambda path: len(result.files[path].data), default=None)
        self._files.value = chosen if chosen in paths else largest
        self._open()
        removed = [f"{step.text} → {amount(step)}" for step in result.steps[1:]]
        kept = [f"{what}: {why}" for what, why in result.rejections]
        self._log.value = _folded("Removed", removed) + _folded("Kept, and why", kept)

    def _open(self) -> None:
        path = self._files.value
        if file := self._result.files.get(path):
            text = text_of(path, file)[:_CHARACTERS] if is_text(file) else "This file is not text."
            self._code.value = f"<pre aria-label='File'>{as_text(text)}</pre>"


def _folded(title: str, lines: list[str]) -> str:
    text = as_text("\n".join(lines[-_LISTED:]))
    return f"<details><summary>{title} ({len(lines)})</summary><pre>{text}</pre></details>"
