"""Plain plotly figures. `layout.meta` says what each row and column stands for."""

import html
from collections.abc import Sequence
from typing import Any

from bonsai_nb.analysis.similarity import clustered
from bonsai_nb.core.behaviour import Asked
from bonsai_nb.core.check import Result
from bonsai_nb.core.text import one_line

# Red and green are for verdicts alone.
_PALE_TO_BLUE = [[0, "#e3e8f2"], [1, "#2b59c3"]]
_BEHAVIOURS = ("#68707c", "#2b59c3", "#8d5fc9", "#1f8a9b", "#a8741a", "#b5548c")
_OUTCOMES = {"passed": (2, "✓"), "failed": (0, "✕"), "error": (0, "✕"), "flaky": (1, "~")}
_FAIL_OTHER_PASS = [[0, "#cf4a3c"], [0.5, "#a9adb3"], [1, "#2f9461"]]
_TESTS = 60
_ROW_PIXELS = 15  # room for every label


def similarity_figure(ids: list[int], values: list[list[float]], title: str) -> Any:
    order = clustered(values)
    ids = [ids[i] for i in order]
    z = [[values[i][j] for j in order] for i in order]
    labels = [f"#{id}" for id in ids]
    # From the lowest value up, or leaves that differ in one token would all look the same.
    lowest = min(min(map(min, z)), 0.999)
    digits = 2 if lowest < 0.9 else 3 if lowest < 0.99 else 4
    heatmap = {
        "z": z,
        "x": labels,
        "y": labels,
        "zmin": lowest,
        "zmax": 1,
        "colorscale": _PALE_TO_BLUE,
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "texttemplate": f"%{{z:.{digits}f}}" if len(ids) <= 8 else "",
        "hovertemplate": "%{y} and %{x}: %{z:.4f}<extra></extra>",
    }
    return _figure(heatmap, title, {"rows": ids, "columns": ids})


def tests_figure(ids: list[int], results: Sequence[Result], title: str) -> Any:
    names = list(dict.fromkeys(test for result in results for test in result.tests))
    if len(names) > _TESTS:
        title += f" ({_TESTS} of {len(names):,} tests, those that do not always pass first)"
        names.sort(key=lambda test: all(r.tests.get(test) == "passed" for r in results))
        del names[_TESTS:]
    outcomes = [[result.tests.get(test, "not run") for result in results] for test in names]
    heatmap = {
        "z": [[_OUTCOMES.get(outcome, (1,))[0] for outcome in row] for row in outcomes],
        "text": [[_OUTCOMES.get(outcome, (1, "–"))[1] for outcome in row] for row in outcomes],
        "customdata": outcomes,
        "x": [f"#{id}" for id in ids],
        "y": _labels(names),
        "zmin": 0,
        "zmax": 2,
        "colorscale": _FAIL_OTHER_PASS,
        "showscale": False,
        "texttemplate": "%{text}" if len(ids) <= 40 else "",
        "textfont": {"color": "white"},
        "hovertemplate": "%{x}: %{customdata}<br>%{y}<extra></extra>",
    }
    return _figure(heatmap, title, {"rows": names, "columns": ids})


def inputs_figure(asked: Sequence[Asked], title: str) -> Any:
    """In each row, the nodes that do the same have one colour. Grey is what the first does."""
    ids = sorted({id for each in asked for id in each.behaviours})
    z = []
    for each in asked:
        shades = {id: n for n, (_, nodes) in enumerate(each.groups()) for id in nodes}
        first = 0 if ids[0] in shades else 1
        z.append([min(shades[id] + first, 5) if id in shades else None for id in ids])
    texts = [[str(each.behaviours.get(id, "")) for id in ids] for each in asked]
    room = max(6, 90 // len(ids))
    heatmap = {
        "z": z,
        "text": [[_escaped(one_line(text, room)) for text in row] for row in texts],
        "customdata": [[_escaped(one_line(text)) for text in row] for row in texts],
        "x": [f"#{id}" for id in ids],
        "y": _labels([each.call.source for each in asked]),
        "zmin": 0,
        "zmax": 5,
        "colorscale": [[n / 5, colour] for n, colour in enumerate(_BEHAVIOURS)],
        "showscale": False,
        "texttemplate": "%{text}" if len(ids) <= 16 else "",
        "textfont": {"color": "white"},
        "hovertemplate": "%{x}: %{customdata}<br>%{y}<extra></extra>",
    }
    return _figure(heatmap, title, {"rows": [each.call.source for each in asked], "columns": ids})


def _escaped(text: str) -> str:
    """plotly reads text as a kind of HTML."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def _labels(names: Sequence[str]) -> list[str]:
    """An invisible suffix keeps shortened names apart."""
    labels = [_escaped(name if len(name) <= 44 else f"{name[:14]}…{name[-29:]}") for name in names]
    return [label + "\u200b" * labels[:i].count(label) for i, label in enumerate(labels)]


def _figure(heatmap: dict[str, Any], title: str, meta: dict[str, Any]) -> Any:
    # plotly uses whatever NumPy it finds loaded, which another thread may be halfway through.
    import numpy  # noqa: F401
    import plotly.graph_objects as go

    gap = 2 if len(heatmap["x"]) <= 50 else 0
    axis = {"type": "category", "automargin": True, "showgrid": False, "ticks": "", "dtick": 1}
    layout = {
        "template": "none",
        "title": {"text": title, "font": {"size": 13}},
        "xaxis": axis,
        "yaxis": axis | {"autorange": "reversed"},
        "height": max(450, 120 + _ROW_PIXELS * len(heatmap["y"])),
        "margin": {"l": 10, "r": 10, "t": 36, "b": 10},
        "meta": meta,
    }
    return go.Figure(go.Heatmap(**heatmap, xgap=gap, ygap=gap), layout)
