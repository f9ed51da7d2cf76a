"""The tree as a still picture, for a notebook that is read without its kernel."""

import base64
import html
from itertools import count
from typing import Any

from bonsai_nb.core import record
from bonsai_nb.core.activities import AGENT, EXCEPTIONS, FIX, REDUCE, REFACTOR, REPRODUCE, TESTS
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.text import counted
from bonsai_nb.session.state import State

_NODES = 120
_ACROSS = 62
_UP = 78
_FILLS = {
    REPRODUCE: "#c9753d",
    AGENT: "#4a7fd0",
    REDUCE: "#6f9a3c",
    FIX: "#3f9a94",
    TESTS: "#b8901f",
    REFACTOR: "#8d6fc9",
    EXCEPTIONS: "#cf6b98",
}
_BADGES = {
    "PASS": ("#1d7f4e", "✓"),
    "PARTIAL": ("#a86a00", "~"),
    "FAIL": ("#c53a2c", "✕"),
    "UNCHECKED": ("#68707c", "?"),
    "INVALID": ("#454a52", "!"),
    "REPRODUCED": ("#2f6fbd", "◎"),
    "NOT_REPRODUCED": ("#68707c", "–"),
    "INCONCLUSIVE": ("#68707c", "?"),
}


def record_output(state: State) -> dict[str, Any]:
    """A notebook output that shows the tree and holds a copy of the record."""
    return picture_output(state) | {
        record.MIME: record.to_json({state.name: list(state.tree.events)})
    }


def picture_output(state: State) -> dict[str, Any]:
    svg = draw(state)
    # An untrusted notebook shows neither an SVG output nor inline SVG, but it does show an image.
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    name = html.escape(state.name)
    return {
        "text/plain": f"bonsai session {state.name}",
        "text/html": f'<img class="bonsai-picture" alt="The tree of {name}" src="{source}">',
        "image/svg+xml": svg,
    }


def draw(state: State) -> str:
    everything = state.visible
    shown = everything[:_NODES]
    children: dict[Branch | None, list[Branch]] = {}
    for branch in shown:
        children.setdefault(branch.parent, []).append(branch)
    places: dict[Branch, float] = {}
    columns = count()

    def place(branch: Branch) -> float:
        spots = [place(child) for child in children.get(branch, [])] or [next(columns)]
        places[branch] = (spots[0] + spots[-1]) / 2
        return places[branch]

    for root in children.get(None, []):
        place(root)
    span = max(places.values(), default=0) * _ACROSS
    width = max(340, span + 80)
    height = max((b.depth for b in shown), default=0) * _UP + 110
    left = (width - span) / 2
    at = {b: (left + column * _ACROSS, height - 66 - b.depth * _UP) for b, column in places.items()}

    parts = [f'<rect width="{width:g}" height="{height}" rx="10" fill="#fafaf7" stroke="#ddd"/>']
    for branch in shown:
        if branch.parent:
            (x, y), (x0, y0) = at[branch], at[branch.parent]
            curve = f"M{x0:g} {y0}C{x0:g} {y0 - 44} {x:g} {y + 44} {x:g} {y}"
            parts.append(f'<path d="{curve}" fill="none" stroke="#a68b6d" stroke-width="2.5"/>')
    for branch in shown:
        verdict = state.judge.verdict(branch).name
        colour, mark = _BADGES[verdict]
        fill = _FILLS.get(branch.activity, "#8a7560")
        parts.append(
            f'<g transform="translate({at[branch][0]:g} {at[branch][1]})" fill="#fff">'
            f'<circle r="14" fill="{fill}"/><text y="4">{branch.id}</text>'
            f'<circle cx="12" cy="-11" r="7.5" fill="{colour}" stroke="#fafaf7"/>'
            f'<text x="12" y="-7.5" font-size="10">{mark}</text>'
            f'<text y="{-23 if branch.parent else 27}" font-size="9" fill="{colour}">{verdict}</text></g>'
        )
    # With no total, the picture of a large tree need not be sent again for every new node.
    part = "the first " if len(everything) > _NODES else ""
    caption = html.escape(f"{state.name}: {part}{counted(len(shown), 'node')}")
    parts.append(f'<text x="{width / 2:g}" y="{height - 14}" fill="#666">{caption}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height}" '
        f'font-family="sans-serif" font-size="11" text-anchor="middle">{"".join(parts)}</svg>'
    )
