"""A report's command may be wrong by its exit status or by a file, whatever it prints."""

import difflib

import pytest

import bonsai_nb as bonsai
from support.samples import write

RIGHT = """\
import sys
def main():
    *options, path = sys.argv[1:]
    text = open(path).read()
    tidy = text.replace("=", " = ")
    if "--wide" in options:
        tidy = tidy * (1 // len(options))
    if "--check" in options:
        print("It would change")
        return 1
    open("out.cfg" if "-o" in options else path, "w").write(tidy)
    print("One file is done")
"""
MANIFEST = "[project]\nname = 'tidy'\nversion = '1'\nscripts.tidy = 'tidy:main'\n"
GIVEN = "`a.cfg`:\n```\nwidth=100\n```\n"
CHECKED = f"{GIVEN}```\n$ tidy --check a.cfg\nIt would change\n```\n"
TIDIED = f"{GIVEN}```\n$ tidy a.cfg\nOne file is done\n```\n"
WIDE = (
    f"{GIVEN}```\n$ tidy --wide a.cfg\nZeroDivisionError: integer division or modulo by zero\n```\n"
)
EXITS_WELL = RIGHT.replace("return 1", "return 0")
INDENTS = RIGHT.replace("tidy = text", 'tidy = "  " + text')
CRASHES = RIGHT.replace("// len(options)", "// len(options[1:])")


@pytest.fixture
def start(tmp_path_factory):
    def start(code, report):
        project = write(
            tmp_path_factory.mktemp("tidy"), {"tidy.py": code, "pyproject.toml": MANIFEST}
        )
        return bonsai.repo(project).session(f"A bug\n\n{report}", ["python", "-V"])

    return start


def patch(old, new):
    sides = old.splitlines(True), new.splitlines(True)
    return "".join(difflib.unified_diff(*sides, "a/tidy.py", "b/tidy.py"))


def verdicts(session, buggy, *fixes):
    return [node.verdict for node in session.patch(*(patch(buggy, fix) for fix in fixes))]


@pytest.mark.parametrize(
    ("buggy", "report", "wrong"),
    [
        (
            EXITS_WELL,
            f"{CHECKED}The exit code is 0, but it should be `1`.",
            RIGHT.replace("return 1", "return 3"),
        ),
        (
            INDENTS,
            f"{TIDIED}Now I get this `a.cfg`:\n```\n  width = 100\n```\nExpected:\n```\nwidth = 100\n```",
            RIGHT.replace("tidy = text", 'tidy = " " + text'),
        ),
        (
            INDENTS,
            f"I expect this `out.cfg`:\n```\nwidth = 100\n```\n{GIVEN}```sh\ntidy -o out.cfg a.cfg\n```",
            RIGHT.replace("tidy = text", 'tidy = " " + text'),
        ),
        (
            INDENTS,
            f"{GIVEN}```sh\ntidy -o -v a.cfg\n```\nExpected `out.cfg`:\n```\nwidth = 100\n```",
            RIGHT.replace("tidy = text", 'tidy = " " + text'),
        ),
        (
            CRASHES,
            f"{WIDE}The file should be formatted as:\n```\nwidth = 100\n```",
            RIGHT.replace("1 // len", "0 // len"),
        ),
    ],
    ids=["status", "in place", "output file", "unnamed output file", "after a crash"],
)
def test_what_it_should_do_is_asked_for(start, buggy, report, wrong):
    session = start(buggy, report)
    assert session.reproduce().verdict == "REPRODUCED"
    assert verdicts(session, buggy, RIGHT, wrong) == ["PASS", "FAIL"]
    assert start(RIGHT, report).reproduce().verdict == "NOT_REPRODUCED"


@pytest.mark.parametrize(
    "report",
    [
        f"{CHECKED}It should give a non-zero exit code.",
        f"{CHECKED}That should go to stderr.",
        f"{TIDIED}That ruins the file.",
        f"{GIVEN}```\n$ tidy -o -v a.cfg\nOne file is done\n```\nWhat it generates is cut off.",
        f"{TIDIED}The file becomes:\n```\nwidth = = 100\n```",
    ],
)
def test_a_status_line_is_not_taken_for_the_wrong_result(start, report):
    assert start(RIGHT, report).reproduce().verdict == "INCONCLUSIVE"


def test_a_status_that_is_named_in_passing_is_not_asked_for(start):
    buggy = RIGHT.replace("It would change", "It wuold change")
    report = CHECKED.replace("would", "wuold") + "Expected:\n```\nIt would change\n```\n"
    report += "Our script expects exit code 0, so this blocks us."
    assert verdicts(start(buggy, report), buggy, RIGHT) == ["UNCHECKED"]
    assert start(RIGHT, report).reproduce().verdict != "REPRODUCED"


def test_a_status_of_zero_does_not_show_that_the_work_is_done(start):
    report = f"{CHECKED}It exits with 1, but should exit with 0."
    idle = RIGHT.replace("    *options", "    return 0\n    *options")
    assert verdicts(start(RIGHT, report), RIGHT, idle) == ["UNCHECKED"]


def test_the_module_of_a_program_is_no_file_that_it_lacks(tmp_path):
    files = {"tidy/__init__.py": "", "tidy/cli.py": RIGHT}
    files["pyproject.toml"] = MANIFEST.replace("tidy:main", "tidy.cli:main")
    session = bonsai.repo(write(tmp_path / "tidy", files)).session(
        f"A bug\n{WIDE}", ["python", "-V"]
    )
    assert session.reproduce().verdict == "NOT_REPRODUCED"


def test_a_result_that_is_taken_has_the_status_and_the_files(start, capsys):
    session = start(INDENTS, f"{TIDIED}That ruins the file.")
    others = RIGHT.replace("write(tidy)", 'write("")'), f"{RIGHT}    return 4\n"
    right, *_ = session.patch(*(patch(INDENTS, fix) for fix in (RIGHT, *others)))
    shown = capsys.readouterr().err
    assert "exit status 4" in shown and "$ cat a.cfg\nwidth = 100" in shown
    again = session.reproduce(expected=right).children
    assert [node.verdict for node in again] == ["PASS", "FAIL", "FAIL"]


def test_doing_less_does_not_mend_a_crash(start):
    line = "tidy = tidy * (1 // len(options[1:]))"
    less = [CRASHES.replace(line, other) for other in ('sys.exit("No width")', "pass", "return")]
    assert verdicts(start(CRASHES, WIDE), CRASHES, RIGHT, *less) == ["PASS", *["UNCHECKED"] * 3]


def test_doing_less_does_not_mend_a_crash_of_nodes(tmp_path):
    code = "const words = process.argv.slice(2);\nconsole.log(words.lenght.toFixed(1));\n"
    files = {"cli.js": code, "package.json": '{"name": "count", "bin": "cli.js"}'}
    error = "TypeError: Cannot read properties of undefined (reading 'toFixed')"
    report = f"A crash\n```\n$ count a b\n{error}\n```"
    node = bonsai.repo(write(tmp_path / "count", files)).session(report, ["node", "-v"]).reproduce()
    fixes = code.replace("lenght", "length"), code.partition("console")[0]
    assert [node.edit(fix, path="cli.js").verdict for fix in fixes] == ["PASS", "UNCHECKED"]


def test_a_crash_that_should_be_a_message(start):
    refuses = CRASHES.replace(
        "        tidy = tidy *", '        sys.exit("tidy: give it a width")\n#'
    )
    quoted = start(CRASHES, f"{WIDE}Expected:\n```\ngive it a width\n```")
    assert verdicts(quoted, CRASHES, refuses, RIGHT) == ["PASS", "FAIL"]
    vague = start(CRASHES, f"{WIDE}It should give a friendly error message.")
    assert verdicts(vague, CRASHES, refuses, RIGHT) == ["UNCHECKED", "UNCHECKED"]
