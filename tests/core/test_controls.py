import re

import pytest

from bonsai_nb.core import controls

PHRASES = {name: text for name, text in vars(controls).items() if name.isupper() and name[0] != "_"}
PYTHON = r"\w=|\w\("


@pytest.mark.parametrize("front, foreign", [("command", PYTHON), ("click", rf"{PYTHON}| -+[a-z]")])
def test_no_front_end_names_anothers_control(front, foreign):
    worded = [controls.worded(text, front) for text in PHRASES.values()]
    assert worded and not [text for text in worded if re.search(foreign, f" {text}")]
