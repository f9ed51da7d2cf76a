"""Where a report does not say what is right, the user is shown what each fix gives, and says so."""

import difflib

import pytest

import bonsai_nb as bonsai
from bonsai_nb.judge.standing import leaders
from bonsai_nb.session.examples import awaits_a_word
from bonsai_nb.session.handles import branch_of, state_of
from support.samples import write

CODE = """\
def slug(text, sign="-"):
    return text.replace(" ", "")
def last(rows):
    return rows[-1]
"""
RIGHT = CODE.replace('" ", ""', '" ", sign')
UNITTEST = ["python", "-m", "unittest", "discover", "-s", "tests"]
SUITE = "import unittest\nclass T(unittest.TestCase):\n    def test(self): import urls\n"


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "urls", {"urls.py": CODE, "tests/test_urls.py": SUITE})


def patch(code):
    sides = CODE.splitlines(True), code.splitlines(True)
    return "".join(difflib.unified_diff(*sides, "a/urls.py", "b/urls.py"))


@pytest.mark.parametrize(
    "example", [">>> slug('my page')\n'mypage'", "slug('a b')\nprint(slug('my page'))  # mypage"]
)
def test_a_result_that_the_issue_quotes_is_no_pass_until_the_user_takes_it(project, example):
    report = f"Slugs\n```\n{example}\n```\nBefore 1.2 it was `my_page`, which was as useless."
    session = bonsai.repo(project).session(report, UNITTEST)
    right, old = session.patch(patch(RIGHT), patch(RIGHT.replace('"-"', '"_"')))
    assert (right.verdict, old.verdict) == ("UNCHECKED", "UNCHECKED")
    again = session.reproduce(expected=right).children
    assert [node.verdict for node in again] == ["PASS", "FAIL"] and session.best == again[0]
    assert "'my-page')" in session.best.diff and "a-b" not in session.best.diff


def test_a_second_thought_takes_the_first_ones_place(project):
    session = bonsai.repo(project).session("`slug('my page')` returns `'mypage'`.", UNITTEST)
    right, other = session.patch(patch(RIGHT), patch(RIGHT.replace('"-"', '"_"')))
    session.reproduce(expected=other)
    again = session.reproduce(expected=right).children
    assert [node.verdict for node in again] == ["PASS", "FAIL"] and session.best == again[0]
    state = state_of(session)
    assert [branch.id for branch in leaders(state.visible, state.judge)] == [again[0].id]
    session.reproduce(expected=other)
    assert 'sign="_"' in session.best.diff


@pytest.mark.parametrize(
    "report",
    [
        "```\nprint(slug('my page'))\n```\nThat is hard to read.",
        "Compare\n```\nprint(slug('page'))\n```\nwith\n```\nprint(slug('my page'))\n```",
        "```\n>>> slug('my page')\n>>> import old_urls\n```\nSee the screenshot.",
    ],
)
def test_an_example_that_gives_no_test_still_shows_what_a_fix_does(project, report, capsys):
    session = bonsai.repo(project).session(f"Slugs\n{report}", UNITTEST)
    right, other = session.patch(patch(RIGHT), patch(RIGHT.replace('"-"', '"_"')))
    assert session.reproduction is None and "my-page" in capsys.readouterr().err
    assert (right.verdict, other.verdict) == ("UNCHECKED", "UNCHECKED")
    again = session.reproduce(expected=right).children
    assert [node.verdict for node in again] == ["PASS", "FAIL"] and session.best == again[0]


@pytest.mark.parametrize(
    ("more", "old", "new"),
    [
        ("print(last([1, 2]))", "[-1]", "[0]"),
        ("```\n```\nprint(last([1, 2]))", "[-1]", "[0]"),
        ("```\n```\nprint(slug('a b c'))", "sign)", "sign, 1)"),
    ],
)
def test_another_fix_must_give_all_that_the_taken_one_gives(project, more, old, new):
    report = f"Slugs\n```\nprint(slug('my page'))\n{more}\n```\nThat looks odd."
    session = bonsai.repo(project).session(report, UNITTEST)
    right, _ = session.patch(patch(RIGHT), patch(RIGHT.replace(old, new)))
    assert [node.verdict for node in session.reproduce(expected=right).children] == ["PASS", "FAIL"]


def test_an_error_that_a_fix_raises_on_purpose_can_be_taken(project):
    report = "Crash\n```\nprint(last([]))\n```\nIndexError: list index out of range"
    session = bonsai.repo(project).session(report, UNITTEST)
    guard = "    if not rows:\n        raise {}('no rows')\n    return rows"
    clear, slip = session.patch(
        *(patch(CODE.replace("    return rows", guard.format(v))) for v in ("ValueError", "Nope"))
    )
    assert (clear.verdict, slip.verdict) == ("FAIL", "FAIL")
    assert awaits_a_word(state_of(session), branch_of(clear))
    with pytest.raises(bonsai.InputError, match="no new result"):
        session.reproduce(expected=slip)
    assert [node.verdict for node in session.reproduce(expected=clear).children] == ["PASS"]


def test_an_error_that_a_fix_lets_through_can_be_taken_where_the_issue_asks_for_one(project):
    session = bonsai.repo(project).session("`slug('')` should raise an error.", UNITTEST)
    (fix,) = session.patch(patch(CODE.replace("return text", "return text[0] and text")))
    assert fix.verdict == "FAIL"
    assert [node.verdict for node in session.reproduce(expected=fix).children] == ["PASS"]


def test_a_better_message_is_not_the_reported_error_and_can_be_taken(project):
    code = "def get(name):\n    raise LookupError(f'The box has no field {name[:1]!r}')\n"
    report = "Misleading\n```\nget('size')\n```\nLookupError: The box has no field 's'"
    session = bonsai.repo(write(project, {"box.py": code})).session(report, UNITTEST)
    fix = session.reproduce().edit(code.replace("[:1]", ""), "box.py")
    assert [node.verdict for node in session.reproduce(expected=fix).children] == ["PASS"]
    write(project, {"box.py": fix.files["box.py"]})
    assert bonsai.repo(project).session(report, UNITTEST).reproduce().verdict == "INCONCLUSIVE"


def test_a_plain_error_of_node_can_be_taken_in_place_of_a_crash(tmp_path):
    code = "exports.size = (box) => {\n  return box.rows.length\n}\n"
    files = {"package.json": '{"name": "box", "main": "a.js"}', "a.js": code}
    report = "Crash\n```js\nrequire('box').size({})\n```\nTypeError: Cannot read properties of undefined (reading 'length')"
    session = bonsai.repo(write(tmp_path / "js", files)).session(report, ["node", "-e", "0"])
    guarded = code.replace("  return", "  if (!box.rows) throw new Error('no rows')\n  return")
    fix = session.reproduce().edit(guarded, "a.js")
    assert [node.verdict for node in session.reproduce(expected=fix).children] == ["PASS"]


def test_a_refusal_that_is_taken_is_that_of_one_step(project):
    report = "Odd\n```\nprint(slug('a'))\nprint(slug(''))\n```\nSee the second."
    session = bonsai.repo(project).session(report, UNITTEST)
    guard = "    if {}:\n        raise ValueError('no text')\n    return text"
    right, _ = session.patch(
        *(patch(CODE.replace("    return text", guard.format(c))) for c in ("not text", "sign"))
    )
    assert [node.verdict for node in session.reproduce(expected=right).children] == ["PASS", "FAIL"]


def test_the_user_takes_what_a_guard_gives_as_right(project, capsys):
    report = "Crash\n```\nprint(last([]))\n```\nIndexError: list index out of range"
    session = bonsai.repo(project).session(report, UNITTEST)
    guard = "    if not rows:\n        return {!r}\n    return rows"
    one, other = session.patch(
        *(patch(CODE.replace("    return rows", guard.format(v))) for v in ("n/a", 0))
    )
    assert (one.verdict, other.verdict) == ("UNCHECKED", "UNCHECKED")
    assert f"With node {one.id} the example gives:\nn/a" in capsys.readouterr().err
    again = session.reproduce(expected=one).children
    assert [node.verdict for node in again] == ["PASS", "FAIL"]
    with pytest.raises(bonsai.InputError, match="no new result"):
        session.reproduce(expected=session.root)


def test_a_library_that_the_check_never_reads_is_no_test(tmp_path):
    code = "exports.max = (a, b) => { if (a === b) throw Error('same'); return Math.min(a, b) }\n"
    code += "if (exports.max(1, 2) === 0) throw Error('no numbers')\n"
    files = {"package.json": '{"name": "top", "main": "top.js"}', "top.js": code}
    report = "Wrong\n```js\nconsole.log(require('top').max(1, 2)) // 1, expected 2\n```"
    session = bonsai.repo(write(tmp_path / "js", files)).session(report, ["node", "-e", "0"])
    fixed = code.replace("min", "max").replace("=== 0", "< 1")
    assert session.reproduce().edit(fixed, "top.js").verdict == "PASS"


def test_a_fix_is_judged_in_code_that_counts_down(tmp_path):
    code = "exports.size = (box) => {\n  box.left--\n  const n = box.rows.length\n  return n\n}\n"
    files = {"package.json": '{"name": "box", "main": "a.js"}', "a.js": code}
    report = "Crash\n```js\nrequire('box').size({})\n```\nTypeError: Cannot read properties"
    session = bonsai.repo(write(tmp_path / "js", files)).session(report, ["node", "-e", "0"])
    fix = session.reproduce().edit(code.replace("box.rows.length", "box.rows?.length"), "a.js")
    assert fix.verdict == "UNCHECKED"


@pytest.mark.parametrize(
    ("wish", "right", "wrong"),
    [
        ("It should throw an error.", "throw new TypeError('no box')", "return box.left.rows"),
        ("It should throw an error.", "throw new (class extends TypeError {})()", "require('./b')"),
        ("It should throw an error.", "return Promise.reject(Error('no box'))", "new box.Oops()"),
        ("It should give `[1,2]`.", "return [1, 2].map(Math.abs)", "return [2, 1].map(Math.abs)"),
    ],
)
def test_what_node_is_to_do_in_place_of_a_crash(tmp_path, wish, right, wrong):
    code = "exports.size = (box) => {\n  return box.rows.length\n}\n"
    files = {"package.json": '{"name": "box", "main": "a.js"}', "a.js": code}
    report = f"Crash\n```js\nrequire('box').size({{}})\n```\nIt fails with a TypeError. {wish}"
    session = bonsai.repo(write(tmp_path / "js", files)).session(report, ["node", "-e", "0"])
    assert session.reproduce().verdict == "REPRODUCED"
    guard = "  if (!box.rows) {}\n  return"
    fixes = (code.replace("  return", guard.format(body)) for body in (right, wrong))
    assert [session.reproduce().edit(fix, "a.js").verdict for fix in fixes] == ["PASS", "FAIL"]


def test_a_long_text_that_node_shows_in_pieces_can_be_taken(tmp_path):
    code = "exports.rule = (sign) => `${sign.repeat(70)}\\n`.repeat(COUNT)\n"
    files = {
        "package.json": '{"name": "rules", "main": "a.js"}',
        "a.js": code.replace("COUNT", "0"),
    }
    report = "Empty\n```js\nconsole.log(require('rules').rule('-')) // ''\n```"
    session = bonsai.repo(write(tmp_path / "js", files)).session(report, ["node", "-e", "0"])
    fix = session.reproduce().edit(code.replace("COUNT", "2"), "a.js")
    assert [node.verdict for node in session.reproduce(expected=fix).children] == ["PASS"]


def test_a_result_that_is_drawn_at_random_cannot_be_taken(project):
    report = "Slugs\n```\nimport random\nprint(slug(f'page {random.random()}'))\n```\nOdd."
    session = bonsai.repo(project).session(report, UNITTEST)
    (right,) = session.patch(patch(RIGHT))
    with pytest.raises(bonsai.InputError, match="no new result that a test could ask for"):
        session.reproduce(expected=right)


@pytest.mark.parametrize(
    "example",
    [
        ">>> one, two = last([[1, 2]][1:])\nIndexError: list index out of range",
        "print(last([]))",  # whose error the report does not give
    ],
)
def test_a_crash_that_is_gone_can_be_taken_by_what_comes_in_its_place(project, example):
    session = bonsai.repo(project).session(f"No pair\n```\n{example}\n```", UNITTEST)
    guards = (
        f"    if not rows:\n        return {pair}\n    return rows[-1]" for pair in ("0, 1", "1, 1")
    )
    right, other = session.patch(*(patch(CODE.replace("    return rows[-1]", g)) for g in guards))
    assert (right.verdict, other.verdict) == ("UNCHECKED", "UNCHECKED")
    again = session.reproduce(expected=right).children
    assert [node.verdict for node in again] == ["PASS", "FAIL"] and session.best == again[0]


def test_the_none_of_a_method_that_changes_its_object_cannot_be_taken(tmp_path):
    code = "class Bag(list):\n    def drop(self, n):\n        del self[n + 1]\n"
    project = write(tmp_path / "bags", {"urls.py": code})
    report = "Drop\n```\nbag = Bag([1, 2])\nbag.drop(1)\n```\nIndexError: list assignment index"
    session = bonsai.repo(project).session(report, ["python", "-V"])
    fix = session.reproduce().edit(code.replace("n + 1", "n"), path="urls.py")
    with pytest.raises(bonsai.InputError, match="no new result that a test could ask for"):
        session.reproduce(expected=fix)


@pytest.mark.parametrize(
    "wish",
    [
        "It should give an empty text, or raise a clear error.",
        "### Expected\nEither no error is thrown, or a more helpful error message.",
        "### Expected\nNo error\n\nOR\n```\nValueError: It has no rows\n```",
    ],
)
def test_a_fix_that_takes_either_choice_of_the_issue_is_no_fail(tmp_path, wish):
    code = "def first(rows):\n    return rows[0]\n"
    report = f"A bug\n```\nfirst([])\n```\nIndexError: list index out of range\n\n{wish}"
    session = bonsai.repo(write(tmp_path, {"rows.py": code})).session(report, ["python", "-V"])
    assert session.reproduce().verdict == "REPRODUCED"
    head = "--- a/rows.py\n+++ b/rows.py\n@@ -1,2 +1,3 @@\n def first(rows):\n"
    guards = ["raise ValueError('It has no rows')", "return ''", "return rows.top"]
    fixes = (f"{head}+    if not rows: {guard}\n     return rows[0]\n" for guard in guards)
    assert [node.verdict for node in session.patch(*fixes)] == ["UNCHECKED", "UNCHECKED", "FAIL"]
