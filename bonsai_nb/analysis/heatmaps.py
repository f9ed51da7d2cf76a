"""Plain plotly figures. `layout.meta` says what each row and column stands for."""

import html
from collections.abc import Sequence
from typing import Any

from bonsai_nb.analysis.similarity import clustered
from bonsai_nb.core.check import Result

_BLUE_TO_RED = [[0, "#3b6fd4"], [0.5, "#d9d4cf"], [1, "#d6402f"]]
_OUTCOMES = {"passed": (2, "✓"), "failed": (0, "✕"), "error": (0, "✕"), "flaky": (1, "~")}
_FAIL_OTHER_PASS = [[0, "#cf4a3c"], [0.5, "#a9adb3"], [1, "#2f9461"]]
_TESTS = 60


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
        "colorscale": _BLUE_TO_RED,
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
    # plotly reads labels as a kind of HTML. An invisible suffix keeps shortened names apart.
    short = (name if len(name) <= 44 else f"{name[:14]}…{name[-29:]}" for name in names)
    labels = [html.escape(name, quote=False).replace("$", "&#36;") for name in short]
    labels = [label + "\u200b" * labels[:i].count(label) for i, label in enumerate(labels)]
    heatmap = {
        "z": [[_OUTCOMES.get(outcome, (1,))[0] for outcome in row] for row in outcomes],
        "text": [[_OUTCOMES.get(outcome, (1, "–"))[1] for outcome in row] for row in outcomes],
        "customdata": outcomes,
        "x": [f"#{id}" for id in ids],
        "y": labels,
        "zmin": 0,
        "zmax": 2,
        "colorscale": _FAIL_OTHER_PASS,
        "showscale": False,
        "texttemplate": "%{text}" if len(ids) <= 40 else "",
        "textfont": {"color": "white"},
        "hovertemplate": "%{x}: %{customdata}<br>%{y}<extra></extra>",
    }
    return _figure(heatmap, title, {"rows": names, "columns": ids})


def _figure(heatmap: dict[str, Any], title: str, meta: dict[str, Any]) -> Any:
    import plotly.graph_objects as go

    gap = 2 if len(heatmap["x"]) <= 50 else 0
    axis = {"type": "category", "automargin": True, "showgrid": False, "ticks": ""}
    layout = {
        "template": "none",
        "title": {"text": title, "font": {"size": 13}},
        "xaxis": axis,
        "yaxis": axis | {"autorange": "reversed"},
        "margin": {"l": 10, "r": 10, "t": 36, "b": 10},
        "meta": meta,
    }
    return go.Figure(go.Heatmap(**heatmap, xgap=gap, ygap=gap), layout)
