"""A reduction as it stands: its curve, its files to browse, and why each part stayed."""

import time
from typing import Any

import anywidget
import ipywidgets as widgets
import traitlets

from bonsai_nb.analysis.curves import size_curve
from bonsai_nb.core import controls
from bonsai_nb.core.edits import is_text, text_of
from bonsai_nb.core.text import some
from bonsai_nb.reducer.result import Reduction, amount
from bonsai_nb.ui.notebook.forms import STYLE, Form, as_text
from bonsai_nb.ui.notebook.intents import STATIC

_LISTED, _CHARACTERS = 300, 50_000


class _Curve(anywidget.AnyWidget):
    _esm = (STATIC / "curve.js").read_text("utf-8")
    figure: Any = traitlets.Dict().tag(sync=True)
    snippet = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        super().__init__()
        # Sent on request rather than kept in a trait, so that no notebook ever stores it.
        self.on_msg(lambda *_: self.send((STATIC / "plotly.js").read_text("utf-8")))


class ReductionView(Form):
    def __init__(self, result: Reduction, front: controls.Front = "python"):
        self._result = result
        self._front = front
        self._drawn = 0.0
        self._headline = widgets.HTML()
        self._curve = _Curve()
        self._files = widgets.Select(rows=10, layout={"width": "260px", "flex": "none"})
        self._files.observe(lambda _: self._open(), "value")
        self._code = widgets.HTML(layout={"flex": "1", "max_height": "340px", "overflow": "auto"})
        self._log = widgets.HTML()
        browser = widgets.HBox([self._files, self._code])
        super().__init__([widgets.HTML(STYLE), self._headline, self._curve, browser, self._log])
        self.add_class("bonsai-form")
        self.draw()

    def follow(self, _: Reduction) -> None:
        if time.monotonic() - self._drawn > 0.3:
            self.draw()

    def draw(self) -> None:
        result = self._result
        self._drawn = time.monotonic()
        if not result.steps:
            return
        sizes = f"{amount(result.steps[0])} → {amount(result.steps[-1])}, in {result.runs} runs"
        lines = [
            f"{sizes}; {result.ending}" if result.seconds and result.ending else sizes,
            f"It fails with {result.failure}",
            *([f"Written to {result.output}"] if result.output else []),
            *result.problems,
            *map(str, result.data),
            *result.notes,
        ]
        lines.insert(0, result.state if result.seconds else "Reducing…")
        state, *rest = (as_text(controls.worded(line, self._front)) for line in lines)
        self._headline.value = "<br>".join([f"<b role='status'>{state}</b>", *rest])
        self._curve.figure = size_curve(result.points)
        self._curve.snippet = result.snippet
        paths, chosen = sorted(result.files)[:_LISTED], self._files.value
        if list(self._files.options) != paths:
            self._files.options = paths
        theirs = [path for path in paths if not path.rpartition("/")[2].startswith("bonsai-")]
        largest = max(theirs, key=lambda path: len(result.files[path].data), default=None)
        self._files.value = chosen if chosen in paths else largest
        self._open()
        kept = [(f"{part.path}, line {part.line}", part.what, part.reason) for part in result.kept]
        removed = [(path or "Files", some(names, 60)) for path, names in result.removed.items()]
        self._log.value = _folded("Kept, and why", kept) + _folded("Removed", removed)

    def _open(self) -> None:
        path = self._files.value
        if file := self._result.files.get(path):
            text = text_of(path, file)[:_CHARACTERS] if is_text(file) else "This file is not text."
            self._code.value = f"<pre aria-label='File'>{as_text(text)}</pre>"


def _folded(title: str, rows: list[Any]) -> str:
    cells = (
        "".join(f"<td style='white-space: normal'>{as_text(t)}</td>" for t in row) for row in rows
    )
    table = "".join(f"<tr>{row}</tr>" for row in list(cells)[:_LISTED])
    return f"<details><summary>{title}</summary><table>{table}</table></details>" if rows else ""
