"""What a prompt shows of a project that is too large to show whole, and what a reply may ask."""

from dataclasses import replace

import pytest

from bonsai_nb.analysis.locate import locate
from bonsai_nb.analysis.other_runs import OtherRuns
from bonsai_nb.core.activities import FIX
from bonsai_nb.core.check import Check, Result
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import File, Snapshot
from bonsai_nb.fix.ask import ask
from bonsai_nb.fix.old_tests import asserted_bug
from bonsai_nb.fix.prompts import Brief, build_prompt
from bonsai_nb.fix.recipes import RECIPES
from bonsai_nb.languages.definitions import definitions_of
from bonsai_nb.models.base import Capacity, Reply

FILLER = "".join(f"def other_{n}(x):\n    return x + {n}\n\n\n" for n in range(300))
PROSE = "        Much prose.\n" * 30
LEXER = f'''from base import Scanner


class Lexer(Scanner):
    RULES = [("[0-9]", "digit")]

    def scan(self, text):
        """Finds things.
{PROSE}        """
        return self.match(self.RULES, text)
'''
BASE = "class Scanner:\n    def match(self, rules, text):\n        return text[:1]\n"
FILES = {
    "lexer.py": f"{LEXER}\n\n{FILLER}",
    "base.py": f"{BASE}\n\n{FILLER}",
    "far.py": f"def distant():\n    return 'away'\n\n\n{FILLER}",
    "rows.csv": "name\nsomebody\n",
    "test_lexer.py": "def test_one():\n    assert scan('12') == '1'\n",
}
SNAPSHOT = Snapshot({path: File(text.encode()) for path, text in FILES.items()})
EXECUTED = {"lexer.py": [40], "base.py": [3]}
ISSUE = "`Lexer().scan('12')` gives `'1'`"
BRIEF = Brief(FIX, "Fix it.", SNAPSHOT, None, Check(), None, issue=ISSUE, executed=EXECUTED)


def test_it_holds_the_failing_path_and_its_tables_and_no_long_docstring():
    text = build_prompt(BRIEF, None).text
    for part in ("RULES = [", "class Lexer(Scanner):", "text[:1]", "[... lines 9-38 left out ...]"):
        assert part in text
    assert "Much prose" not in text and "other_7" not in text


def test_it_holds_the_twin_and_the_caller_of_the_failing_function():
    body = "        rows = self.table.rows(key)\n        return join(row.text for row in rows)\n"
    code = f"class Page:\n    def show(self, key):\n{body}\n    async def later(self, key):\n{body}"
    code += "\n    def size(self):\n        return 7\n\n\ndef greet(it):\n    it.show(1)\n"
    files = SNAPSHOT.changed({"page.py": File(f"{code}\n\n{FILLER}".encode())})
    brief = replace(BRIEF, snapshot=files, issue="It crashes", executed={"page.py": [3, 4]})
    text = build_prompt(brief, None).text
    assert "def later" in text and "def greet" in text and "def size" not in text


def test_lines_that_no_passing_test_runs_come_first():
    usual = OtherRuns(50, {"lexer.py": {40: 50}})
    assert locate(SNAPSHOT, "It goes wrong", EXECUTED, usual)[0].path == "base.py"
    usual = OtherRuns(50, {"base.py": {3: 50}})
    assert locate(SNAPSHOT, "It goes wrong", EXECUTED, usual)[0].path == "lexer.py"


class Scripted:
    name = "scripted"

    def __init__(self, *replies):
        self.replies = list(replies)

    def connect(self, job):
        return Capacity()

    def reply(self, request, job, on_text):
        return Reply(self.replies.pop(0))


def asked(*replies):
    prompt = build_prompt(BRIEF, None)
    return ask(Scripted(*replies), RECIPES[FIX], BRIEF, prompt, index=0, job=Job(), step="")


@pytest.mark.parametrize("name", ["distant", "`far.py`", "far.py:1-2", "far.py::distant"])
def test_a_reply_may_ask_for_code_and_for_no_data(name):
    edit = "far.py\n<<<<<<< SEARCH\n    return 'away'\n=======\n    return 'near'\n>>>>>>> REPLACE"
    candidate = asked(f"NEED {name}\nNEED rows.csv", edit)
    assert list(candidate.changes) == ["far.py"]
    assert "'away'" in candidate.provenance.prompt and "somebody" not in candidate.provenance.prompt


def test_a_reply_may_decline_and_may_not_ask_for_ever():
    assert asked("NO EDIT: It is meant so.").provenance.problem.endswith("no edit: It is meant so.")
    assert "still asks" in asked(*["NEED distant"] * 3).provenance.problem


def test_a_broken_test_is_shown_and_may_assert_the_bug():
    test = "test_lexer.py::test_one"
    assert "assert scan('12') == '1'" in build_prompt(replace(BRIEF, broken=(test,)), None).text
    result = Result({test: "failed"}, {test: "    assert scan('12') == '1'\nassert '12' == '1'"})
    assert asserted_bug(test, result, SNAPSHOT, ISSUE) == "1"
    assert not asserted_bug(test, result, SNAPSHOT, "`Lexer().scan('45')` gives `'4'`")


def test_a_wrapped_library_is_taken_apart():
    method = "  Money.prototype.{0} = function () {{\n    return this.{0}s;\n  }};\n"
    methods = "".join(method.format(f"m{number}") for number in range(40))
    text = f"(function (root) {{\n  var SIGNS = /[$€]/;\n{methods}}})(this);\n"
    found = definitions_of("money.js", text)
    assert [(d.kind, d.span.name) for d in found[:2]] == [
        ("value", "SIGNS"),
        ("function", "Money.m0"),
    ]
    assert len(found) == 41 and found[-1].span.lines == range(120, 123)


@pytest.mark.parametrize(
    "clue",
    [
        "See https://example.org/calc/blob/1a2b/pkg/tally.py#L2",
        "I suspect `tally.py`.",
        'It says "row count is wrong".',
    ],
)
def test_a_file_that_the_issue_names_or_quotes_comes_first(clue):
    files = {
        "pkg/a.py": "def sums(rows):\n    return 'wrong is count row'\n",
        "pkg/tally.py": "def sums(rows):\n    return 'row count is wrong'\n",
        "pkg/sub/tally/b.py": "def other(rows):\n    return rows\n",
    }
    snapshot = Snapshot({path: File(text.encode()) for path, text in files.items()})
    assert locate(snapshot, "Bad sums")[0].path != "pkg/tally.py"
    assert locate(snapshot, f"Bad sums\n{clue}")[0].path == "pkg/tally.py"
