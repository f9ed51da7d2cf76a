"""Tab completion shows the user's verbs, and nothing else."""

import re
from pathlib import Path

import pytest

import bonsai_nb as bonsai

DOCS = Path(__file__).parents[2] / "docs"


def public(*things):
    return {name for thing in things for name in dir(thing) if not name.startswith("_")}


def documented(owner):
    """What the docs write as `owner.name`, or as `.name` further on in a table's cell."""
    text = "\n".join(page.read_text() for page in DOCS.glob("*.md"))
    names = set(re.findall(rf"(?<![\w.]){owner}\.([a-z_]+)", text))
    for cell in re.findall(rf"^\| `{owner}\.\w+[`(][^|]*", text, re.MULTILINE):
        names.update(re.findall(r"`\.([a-z_]+)", cell))
    return names


@pytest.mark.parametrize(
    "kind, owner",
    [(bonsai.Node, "node"), (bonsai.Run, "run"), (bonsai.Step, "step")],
)
def test_the_public_names_of_a_handle_are_the_documented_ones(kind, owner):
    fields = {name for name in kind.__annotations__ if not name.startswith("_")}
    assert public(kind) | fields == documented(owner)


def test_the_public_names_of_a_session_are_the_documented_ones():
    assert public(bonsai.Session()) == documented("s")
