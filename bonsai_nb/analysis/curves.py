"""The size of a project against the runs spent on reducing it, as a plain plotly figure."""

import html
from collections.abc import Sequence
from typing import Any

Point = tuple[int, int, str]  # runs, bytes, and what went


def size_trace(points: Sequence[Point]) -> dict[str, Any]:
    return {
        "x": [runs for runs, _, _ in points],
        "y": [max(size, 1) for _, size, _ in points],
        "text": [html.escape(text).replace("$", "&#36;") for _, _, text in points],
    }


def size_figure(points: Sequence[Point]) -> Any:
    import plotly.graph_objects as go

    grid = {"gridcolor": "rgba(128,128,128,0.2)", "zeroline": False}
    curve = go.Scatter(
        **size_trace(points),
        mode="lines+markers",
        line={"shape": "hv", "color": "#6f9a3c"},
        hovertemplate="%{y:,} bytes after %{x} runs<br>%{text}<extra></extra>",
    )
    layout = {
        "template": "none",
        "height": 240,
        "margin": {"l": 60, "r": 15, "t": 15, "b": 45},
        "font": {"color": "#808080"},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "xaxis": {"title": "runs", "rangemode": "tozero", **grid},
        "yaxis": {"title": "bytes", "type": "log", "dtick": "D2", "tickformat": "~s", **grid},
    }
    return go.Figure(curve, layout)
