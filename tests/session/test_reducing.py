import sys
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from support.samples import BUGGY, CHECK, FIXED, PYTEST, contents, edits, write

CART = '''\
"""The cart."""


def count(prices):
    return len(prices)


def total(prices):
    # One price for each item.
    if not prices:
        raise ValueError("empty")
    return sum(prices[1:])  # in cents
'''
FILES = {
    "src/shop/__init__.py": "",
    "src/shop/cart.py": CART,
    "src/shop/mail.py": "".join(f"def send_{n}(to):\n    return to\n\n\n" for n in range(60)),
    "tests/test_cart.py": """\
        from shop.cart import count, total

        def test_one():
            assert total([0, 3]) == 3

        def test_count():
            assert count([1]) == 1
        """,
}
SHOWN = "from shop.cart import total\n\ndef test_total():\n    assert total([5, 7]) == 12\n"


@pytest.mark.slow
def test_fixes_are_written_for_the_reduced_code_and_judged_on_the_whole(server, tmp_path):
    project = write(tmp_path / "shop", FILES)
    before = contents(project)

    def open_session():
        return bonsai.repo(project).session("total is wrong", PYTEST, name="story")

    s = open_session()
    with pytest.raises(bonsai.ReductionError, match=r"Call reproduce\(\) first"):
        s.reduce()
    shown, small = s.reproduce(SHOWN), s.reduce()
    assert small.verdict == "REPRODUCED" and small.diff == shown.diff and s.best is None
    assert "send_" not in small.code and "count" not in small.code and "[1:]" in small.code

    server.reset(
        *(edits(("src/shop/cart.py", "sum(prices[1:])", new)) for new in ("sum(prices)", "12"))
    )
    fixes = {node.verdict: node for node in s.fix(2)}
    assert set(fixes) == {"PASS", "PARTIAL"} and "test_one" in fixes["PARTIAL"].reason
    assert fixes["PASS"].parent == small and "def count" not in server.prompts[0]
    with pytest.raises(bonsai.InputError, match="only a view"):
        small.apply()
    s.best.apply()
    assert (project / "src/shop/cart.py").read_text() == CART.replace("[1:]", "")
    s.undo()
    assert contents(project) == before

    again = open_session()
    again.reproduce(SHOWN)
    assert again.reduce().files == small.files and len(again.nodes) == len(s.nodes)


def test_pasted_code_with_assertions_and_a_change_of_check():
    s = bonsai.Session(f"import os\n\n\ndef spare():\n    return os.sep\n\n\n{BUGGY}", CHECK)
    small = s.reduce()
    assert small.code == BUGGY and small.verdict == "REPRODUCED"
    assert all(node.parent == small for node in s.fix(1))
    assert "def spare" in s.best.code
    by_hand = small.edit(FIXED)
    assert by_hand.verdict == "PASS" and "def spare" in by_hand.code
    assert bonsai.load(s.export("all.json"))[small.id].code == BUGGY
    s.check("assert add(2, 2) == 4")
    assert small.verdict == "UNCHECKED" and s.root.reduced is None


def test_a_model_sees_the_bug_and_then_the_full_code_if_no_fix_passes(server):
    spare = "".join(f"def spare_{n}():\n    return {n}\n\n\n" for n in range(30))
    count = "def count(rows):\n    n = 0\n    for row in rows:\n        m = n + 1\n    return n\n"
    s = bonsai.Session(spare + count, "assert 2 / count([1, 2]) == 1")
    small = s.reduce()
    assert small.code == count and small.verdict == "REPRODUCED"
    assert {node.verdict for node in s.nodes[1:-1]} == {"UNCHECKED"}
    path = next(iter(small.files))
    server.reset(*(edits((path, "m = n + 1", new)) for new in ("m = n + 2", "n = n + 1")))
    wrong, right = s.fix(1)
    assert (wrong.parent, right.parent, right.verdict) == (small, s.root, "PASS")
    assert ["spare_7" in prompt for prompt in server.prompts] == [False, True]


def test_ignored_files_help_the_run_and_are_not_recorded(tmp_path):
    files = {
        ".gitignore": "local.txt",
        "local.txt": "0",
        "a.py": "x = 1\n1 / int(open('local.txt').read())\n",
    }
    s = bonsai.Session(write(tmp_path / "p", files), [sys.executable, "a.py"])
    assert s.reduce().files == {"a.py": "1 / int(open('local.txt').read())\n"}


def test_a_test_that_does_not_show_the_bug_is_not_reduced(tmp_path):
    s = bonsai.repo(write(tmp_path / "shop", FILES)).session("total is wrong", PYTEST)
    s.reproduce("import nowhere\n\ndef test_a():\n    pass\n")
    with pytest.raises(bonsai.InputError, match="does not show the bug"):
        s.reduce()


def test_a_record_of_format_1_keeps_its_reduction():
    s = bonsai.load(Path(__file__).with_name("reduced-v1.jsonl"))
    assert s.root.reduced.code == BUGGY and "def spare" in s.root.code
