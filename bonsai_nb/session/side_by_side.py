"""What each branch did to the values, as a table for a notebook, a terminal or the widget."""

import base64
import html
from collections.abc import Iterator
from dataclasses import dataclass, field

from bonsai_nb.core.behaviour import Asked
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.text import counted, one_line, some
from bonsai_nb.core.values import Value
from bonsai_nb.judge.ranking import ranked
from bonsai_nb.judge.standing import Field
from bonsai_nb.run import calls
from bonsai_nb.run.messages import Displayed, Side, Variable
from bonsai_nb.session import questions
from bonsai_nb.session.state import Caller

_BRANCHES = 12
_CELL = 'style="text-align:left;vertical-align:top;white-space:pre-wrap"'


@dataclass(frozen=True)
class Tile:
    """One cell of the table."""

    text: str = ""
    note: str = ""  # what deserves a look, such as rows that were lost
    table: list[list[str]] = field(default_factory=list)  # column names, then the first rows
    pictures: list[str] = field(default_factory=list)  # PNG files, in base64


@dataclass(frozen=True)
class Row:
    label: str
    entries: dict[int, Tile]  # by node
    differs: bool


@dataclass(frozen=True, repr=False)
class SideBySide:
    """A column for each node, and a row for each variable or call. Rows that differ come first."""

    verdicts: dict[int, str]  # by node
    rows: list[Row]

    def __repr__(self) -> str:
        lines = []
        for row in self.rows:
            lines.append(row.label)
            texts: dict[str, list[str]] = {}
            for id, entry in row.entries.items():
                pictures = counted(len(entry.pictures), "picture") if entry.pictures else ""
                text = "; ".join(filter(None, [one_line(entry.text, 200), entry.note, pictures]))
                texts.setdefault(text, []).append(f"#{id}")
            lines += [f"  {some(ids, 12)}: {text}" for text, ids in texts.items() if text]
        return "\n".join(lines) or "No value was seen, and no call on which the branches differ."

    def _repr_html_(self) -> str | None:
        head = "".join(f"<th {_CELL}>#{id} {name}</th>" for id, name in self.verdicts.items())
        rows = (
            f"<tr><th {_CELL}><code>{html.escape(row.label)}</code></th>"
            + "".join(f"<td {_CELL}>{_html(row.entries.get(id))}</td>" for id in self.verdicts)
            + "</tr>"
            for row in self.rows
        )
        table = f"<thead><tr><th></th>{head}</tr></thead><tbody>{''.join(rows)}</tbody>"
        # Jupyter would read the text between two dollar signs as a formula.
        opening = '<table class="tex2jax_ignore mathjax_ignore" style="table-layout:auto">'
        return f"{opening}{table}</table>" if self.rows else None


def _html(entry: Tile | None) -> str:
    if entry is None:
        return ""
    parts = [html.escape(entry.text)]
    if entry.note:
        parts.append(f"<br><b>{html.escape(entry.note)}</b>")
    if entry.table:
        tags = ["th", *["td"] * len(entry.table)]
        rows = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for tag, row in zip(tags, entry.table, strict=False)
        )
        parts.append(f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>")
    parts += [f'<img alt="A plot" src="data:image/png;base64,{p}">' for p in entry.pictures]
    return "".join(parts)


def compare(caller: Caller) -> SideBySide:
    """It holds the user's data, so it is made anew each time and never recorded."""
    state = caller.state
    state.judge.require_runnable(state.root)
    with caller.job("Comparing the branches", is_slow=True) as job:
        state.catch_up(job)
        judge = state.judge
        run = [branch for branch in ranked(state.visible, judge) if judge.result(branch)]
        if not run:
            raise InputError("There is no branch to compare yet. Grow some fixes first.")
        branches = [state.root, *sorted(run[:_BRANCHES], key=lambda branch: branch.id)]
        questions.compare(state, job)
        versions = [judge.code_of(branch) for branch in branches]
        can_show = judge.runner.script and calls.can_compare(judge.runner)
        seen = calls.display(judge.runner, versions, job) if can_show else None
    rows = list(_rows(branches, seen)) if seen else []
    labels = {row.label for row in rows}
    asked = Field(state.visible, judge).differences()
    rows += [_row_of(each) for each in asked if each.call.source not in labels]
    shown = sorted({id for row in rows for id in row.entries})
    verdicts: dict[int, str] = {id: judge.verdict(state.tree.by_id[id]).name for id in shown}
    return SideBySide(verdicts, sorted(rows, key=lambda row: not row.differs))


def _row_of(asked: Asked) -> Row:
    entries = {id: Tile(str(behaviour)) for id, behaviour in asked.behaviours.items()}
    return Row(asked.call.source, entries, differs=True)


def _rows(branches: list[Branch], seen: Displayed) -> Iterator[Row]:
    sides = dict(zip((branch.id for branch in branches), seen.sides, strict=True))
    for name in dict.fromkeys(name for side in seen.sides for name in side.variables):
        held = {id: side.variables[name] for id, side in sides.items() if name in side.variables}
        values = [variable.value for variable in held.values()]
        start = seen.sides[0].variables.get(name)
        entries = {
            id: _entry(variable, start.value if start else None, values, sides[id])
            for id, variable in held.items()
        }
        yield Row(name, entries, differs=len({value.digest for value in values}) > 1)
        for found in seen.differences:
            if found.variable == name and found.call.source != name:
                pairs = zip(sides, found.behaviours, strict=True)
                yield _row_of(Asked(found.call, {id: b for id, b in pairs if b.kind != "unfit"}))
    shown = {
        id: Tile(
            side.printed.rstrip(), pictures=[base64.b64encode(p).decode() for p in side.pictures]
        )
        for id, side in sides.items()
        if side.printed or side.pictures
    }
    if shown:
        yield Row("(shown)", shown, differs=len(set(map(repr, shown.values()))) > 1)


def _entry(variable: Variable, start: Value | None, others: list[Value], side: Side) -> Tile:
    """Rows are lost against the root's value, or else against the branch that has most."""
    value = variable.value
    notes = [] if side.has_run else ["as it was when the code failed"]
    lengths = [each.shape[0] for each in ([start] if start else others) if each.shape]
    if value.shape and value.type != "str" and value.shape[0] < max(lengths, default=0):
        notes.append(f"{max(lengths) - value.shape[0]:,} of {max(lengths):,} rows lost")
    names = list(value.columns[: len(variable.head[0])]) if variable.head else []
    table = [names, *variable.head] if variable.head else []
    return Tile(value.schema if table else str(value), "; ".join(notes), table)
