"""The size of a project against the runs spent on reducing it, as plotly's JSON for a figure."""

import html
from collections.abc import Sequence
from typing import Any

Point = tuple[int, int, str]  # runs, bytes, and what went


def size_curve(points: Sequence[Point]) -> dict[str, Any]:
    grid = {"gridcolor": "rgba(128,128,128,0.2)", "zeroline": False}
    curve = {
        "type": "scatter",
        "x": [runs for runs, _, _ in points],
        "y": [max(size, 1) for _, size, _ in points],
        "text": [html.escape(text).replace("$", "&#36;") for _, _, text in points],
        "mode": "lines+markers",
        "line": {"shape": "hv", "color": "#6f9a3c"},
        "hovertemplate": "%{y:,} bytes after %{x} runs<br>%{text}<extra></extra>",
    }
    layout = {
        "template": {},
        "height": 240,
        "margin": {"l": 60, "r": 15, "t": 15, "b": 45},
        "font": {"color": "#808080"},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "xaxis": {"title": {"text": "runs"}, "rangemode": "tozero", **grid},
        "yaxis": {
            "title": {"text": "bytes"},
            "type": "log",
            "tickformat": "~s",
            "nticks": 6,
            **grid,
        },
    }
    return {"data": [curve], "layout": layout}
