import json

import pytest

import bonsai_nb as bonsai
from support.reducing import cli, reduced, texts
from support.samples import ROOT, write

MAIN = ["python3", "main.py"]
FILES = {
    "main.py": 'import json\n# Why.\nspare = 1\nmax(json.load(open("a.json"))["low"], default=0) / 0\n',
    "a.json": '{"low": [], "high": [1]}\n',
    "docs/guide.md": "Read me.\n",
}


@pytest.mark.parametrize(
    "options, stays, goes",
    [
        ({"mode": "fast"}, "spare", "Why"),
        ({}, "default=0", "spare"),
        ({"skip_reducer": "data"}, "high", "spare"),
        ({"only_reducer": "files"}, "Why", "Read me"),
        ({"keep": "docs/**"}, "Read me", "high"),
    ],
)
def test_what_each_option_leaves(options, stays, goes):
    left = "".join(texts(reduced(FILES, MAIN, **options)).values())
    assert stays in left and goes not in left


def test_thorough_also_drops_arguments():
    result = reduced({"main.py": 'int("x", base=10)\n'}, MAIN, mode="thorough")
    assert texts(result) == {"main.py": 'int("x")\n'}


def test_the_budget_counts_candidates():
    result = reduced(FILES, MAIN, max_runs=1)
    assert result.candidates == 1 and not result.exhausted


def test_arguments_win_over_the_file():
    files = FILES | {
        "bonsai.toml": b'\xef\xbb\xbf[reduce]\r\nkeep = ["docs/**"]\r\nmax-runs = 0\r\n'
    }
    result = reduced(files, MAIN, max_runs=20)
    assert set(result.files) == {"main.py", "a.json", "docs/guide.md"}


@pytest.mark.parametrize(
    "table, said",
    [
        ("mod = 'fast'", "Unknown option 'mod'.*Did you mean mode"),
        ("timeout = 'soon'", "500ms"),
        ("network = true", "may not set network"),
        ("plugin = 'x.py'", "Allow it"),
        ("output = '../elsewhere'", "Allow it"),
    ],
)
def test_a_bad_or_bold_file_is_named(table, said):
    with pytest.raises(bonsai.BonsaiError, match=said):
        reduced(FILES | {"bonsai.toml": f"[reduce]\n{table}\n"}, MAIN)


def test_a_shell_string_is_no_command():
    with pytest.raises(bonsai.InputError, match="list of words"):
        reduced(FILES, "python3 main.py | tee log")


def test_conflicting_lockfiles_stop_with_a_question():
    files = {"package.json": "{}", "package-lock.json": "{}", "pnpm-lock.yaml": "", "a.js": "x"}
    with pytest.raises(bonsai.InputError, match=r"npm and pnpm\. Which one"):
        reduced(files, ["node", "a.js"])


@pytest.mark.slow
def test_the_command_line_from_reduce_to_verify(tmp_path):
    project = write(
        tmp_path / "project", {"main.py": "import sys\nx = 1\n1 / int(sys.stdin.read())\n"}
    )
    done = cli(project, "reduce", "--json", "--", *MAIN, input="0\n")
    report = json.loads(done.stdout)
    assert done.returncode == 0 and report["verified"] and report["runs"] > report["candidates"]
    assert "ZeroDivisionError" in report["failure"] and "✓ removed" in done.stderr
    assert cli(project, "verify", report["output"]).returncode == 0
    passing = cli(project, "reduce", "--json", "--", *MAIN, input="1\n")
    assert passing.returncode == 2 and not json.loads(passing.stdout)["verified"]
    assert cli(project, "reduce", "--max-runs", "many", "--", *MAIN).returncode == 6


PLUGIN = ROOT / "docs" / "examples" / "make_plugin.py"


def test_the_example_plugin():
    files = {
        "Makefile": "deps:\n\tmkdir -p vendor\n\techo 1 > vendor/rate\nbooks:\n\tsh books.sh\n",
        "books.sh": "echo opening\necho 'balance: -3'\necho closing\n",
        "spare.sh": "echo unused\n",
    }
    options = {"plugin": PLUGIN, "plugin_oracle": "shell/overdrawn", "keep": "Makefile"}
    result = reduced(files, ["make", "books"], **options)
    assert texts(result)["books.sh"] == "echo 'balance: -3'\n" and "spare.sh" not in result.files
    assert result.installed and "make deps" in (result.output / "README.bonsai.md").read_text()


@pytest.mark.parametrize(
    "source, said",
    [
        ("API_VERSION = 2", "needs 1"),
        ("API_VERSION = 1", "needs a one-word NAME"),
        ("1 / 0", "Cannot load p.py: ZeroDivisionError"),
        (
            "API_VERSION, NAME, VERSION = 1, 'p', '1'\npasses = {'a': lambda *_: [][0]}",
            "p/a raised",
        ),
    ],
)
def test_a_faulty_plugin_is_named(source, said):
    with pytest.raises(bonsai.InputError, match=said):
        reduced(FILES | {"p.py": source}, MAIN, plugin="p.py")
