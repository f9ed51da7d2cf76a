"""What a model with a small context is asked, what it is held to, and what a real one replied."""

import re

import pytest

import bonsai_nb as bonsai
from bonsai_nb.models.base import Request
from bonsai_nb.models.grammars import grammar_for
from support.samples import write

PROJECT = {
    "lib.py": "LIMIT = 3\n\n\ndef mean(xs):\n    return sum(xs) / (len(xs) + 1)\n",
    "check.py": "from lib import *\nassert mean([2, 4]) == 3\n",
}
# SmolLM2-1.7B-Instruct wrote these. It does not name the file, and an edit of its often changes nothing.
LIVE = {
    "The bug is due to the division by `len(xs) + 1` in the `mean` function. This is an attempt to "
    "handle the case where the input list is empty, but it's not necessary in this case.\n\n"
    "```python\ndef mean(xs):\n    return sum(xs) / len(xs)\n```": "PASS",
    "lib.py\n\nlib.py\n<<<<<<< SEARCH\ndef mean(xs):\n    return sum(xs) / (len(xs) + 1)\n=======\n"
    "def mean(xs):\n    return sum(xs) / (len(xs) + 1)\n>>>>>>> REPLACE\n\ncheck.py\n<<<<<<< SEARCH\n"
    "assert mean([2, 4]) == 3\n=======\nassert mean([2, 4]) == 3\n>>>>>>> REPLACE\n\n": "INVALID",
}


@pytest.mark.parametrize("reply", LIVE, ids=LIVE.values())
def test_in_a_small_project_it_is_asked_for_a_whole_function(server, tmp_path, reply):
    server.reset(reply)
    session = bonsai.Session(write(tmp_path / "p", PROJECT), ["python", "check.py"], context=8192)
    (node,) = session.root.fix(n=1)
    assert "each function" in server.prompts[0] and "SEARCH" not in server.prompts[0]
    assert node.verdict == LIVE[reply] and "LIMIT = 3" not in re.findall("(?m)^-(.*)", node.diff)


def test_only_the_files_that_were_shown_can_be_edited():
    prompt = "a.py (excerpts)\n```python\nx = 1\n```\n\nIt failed at:\n```\nxs[9]\n```\nIt held:\n```\n[]\n```\n\n"
    grammar = grammar_for(Request("", prompt, form="edits"))
    assert re.findall(r'"(\S+)\\n<<<<<<< SEARCH', grammar) == ["a.py"]
