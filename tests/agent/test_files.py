"""Reading, searching and editing, each through a whole run."""

import json
import shutil

import nbformat
import pytest

from support.agent import call, sent
from support.samples import BUGGY, FIXED, contents


def edit(path, old, new):
    return call("edit", path=path, old=old, new=new)


def data(run, path):
    return run.node.snapshot[path].data


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"max = 10\nx = 1\n", "x = 1", "x = 2", b"max = 10\nx = 2\n"),
        (b"p = 'a'\n", "'a'", r"'$& $1 \1 \g<0>'", rb"p = '$& $1 \1 \g<0>'" + b"\n"),
        (
            b"if a:\n    b = 1\n    c = 2\nd = 3\n",
            "b = 1  \nc = 2",
            "b = 5\nc = 6",
            b"if a:\n    b = 5\n    c = 6\nd = 3\n",
        ),
        (b"if a:\n\tb = 1\n", "    b = 1", "    b = 2\n    c = 3", b"if a:\n\tb = 2\n\tc = 3\n"),
        (
            b"if a:\n    b = 1\n",
            "b = 1",
            "b = 2\nreturned = 3",
            b"if a:\n    b = 2\nreturned = 3\n",
        ),
        (b"a = 1\r\nb = 2\r\n", "a = 1\n", "a = 1\nc = 3\n", b"a = 1\r\nc = 3\r\nb = 2\r\n"),
        (b"a = 1\r\nb = 2\nc = 3", "b = 2", "b = 4", b"a = 1\r\nb = 4\nc = 3"),
        (b"# caf\xe9\na = 1  # th\xe9\n", "a = 1", "a = 2", b"# caf\xe9\na = 2  # th\xe9\n"),
        (
            b"# coding: latin-1\na = 1\n",
            "1\na = 1",
            "1\na = 'é'",
            b"# coding: latin-1\na = '\xe9'\n",
        ),
        (b"\xef\xbb\xbfa = 1\n", "a = 1", "a = 2", b"\xef\xbb\xbfa = 2\n"),
        (b"a = 1\r\nb = 2", "b = 2", "b = 2\n", b"a = 1\r\nb = 2\r\n"),
        (b"a = (\nb = 1\n", "b = 1", "b = 2", b"a = (\nb = 2\n"),  # it never parsed
    ],
)
def test_an_edit_is_literal_and_keeps_every_other_byte(act, before, old, new, after):
    assert data(act(edit("a.py", old, new), files={"a.py": before}), "a.py") == after


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "why"),
    [
        ("a.py", "max = 10\n", "x = 1", "x = 2", "matches nothing"),
        ("a.py", "a = 1\nb = 2\n", "a = 1 b = 2", "a = 3", "matches nothing"),
        ("a.py", "a = 1\nb = 2\na = 1\n", "a = 1", "a = 2", "lines 1 and 3"),
        ("a.py", "if a:\n  b = 1\nif c:\n    b = 1\n", "\tb = 1", "b = 2", "lines 2 and 4"),
        ("a.py", "a = 1\n", "", "b", "no text to search for"),
        ("a.py", "a = 1\n", "a = 1", "a = 1", "changes nothing"),
        ("a.py", "a = 1\n", "1", "(1", "would not parse"),
        ("a.ts", "let a: number = 1;\n", "1;", "{1;", "would not parse"),
        ("a.jsx", "const a = <b>x</b>;\n", "</b>", "</b", "would not parse"),
        ("a.json", '{"a": 1}\n', "1", "1,", "would not parse"),
        ("a.toml", "a = 1\n", "1", "", "would not parse"),
    ],
)
def test_a_doubtful_or_breaking_edit_is_refused(act, path, text, old, new, why):
    run = act(edit(path, old, new), files={path: text})
    assert why in run.steps[0].result and run.steps[0].failed and not run.nodes


def test_each_change_is_a_node_and_undo_restores_every_byte(act, folder):
    files = {"calc.py": BUGGY, "old/a.bin": b"\0\1", "old/run.sh": "true\n", "gone.txt": b"\xe9"}
    diff = "--- a/calc.py\n+++ b/calc.py\n@@ -1,2 +1,2 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n"
    run = act(
        call("write", path="site/css/main.css", content="b { color: tan }\n"),
        call("patch", diff=diff),
        call("rename", path="old", to="new"),
        call("delete", path="gone.txt"),
        call("shell", command="echo milk >> notes.txt; chmod +x new/run.sh"),
        files=files,
    )
    (folder / "gone.txt").chmod(0o600)
    (folder / "old").chmod(0o700)
    before = contents(folder)
    assert [node.parent.id for node in run.nodes] == [1, 2, 3, 4, 5]
    assert {node.activity for node in run.nodes} == {"agent"} and "old/a.bin" in before

    run.apply()
    assert contents(folder) == {
        "calc.py": FIXED.encode(),
        "new/a.bin": b"\0\1",
        "new/run.sh": b"true\n",
        "notes.txt": b"tea\nmilk\n",
        "site/css/main.css": b"b { color: tan }\n",
    }
    assert (folder / "new/run.sh").stat().st_mode & 0o100 and not (folder / "old").exists()
    run.session.undo()
    assert contents(folder) == before and not (folder / "site").exists()
    assert [(folder / name).stat().st_mode & 0o777 for name in ("gone.txt", "old")] == [
        0o600,
        0o700,
    ]


def test_a_file_can_become_a_folder_and_back(act, folder):
    run = act(
        call("rename", path="notes.txt", to="kept"),
        call("write", path="notes.txt/monday", content="jam\n"),
    )
    run.apply()
    assert contents(folder) == {"kept": b"tea\n", "notes.txt/monday": b"jam\n"}
    run.session.undo()
    assert contents(folder) == {"notes.txt": b"tea\n"}


def test_a_patch_may_miscount_its_lines_but_not_miss_its_place(act):
    hunk = "--- a/calc.py\n+++ b/calc.py\n@@ -7,1 +7,1 @@\n def add(a, b):\n-    return a {} b\n+    return a + b\n+# end\n"
    run = act(*(call("patch", diff=hunk.format(sign)) for sign in "/-"), files={"calc.py": BUGGY})
    assert "Hunk 1, for calc.py: matches nothing" in run.steps[0].result
    assert data(run, "calc.py").decode() == f"{FIXED}# end\n"


def test_write_is_literal_but_keeps_to_a_files_line_ends(act):
    texts = {"new.txt": "no newline", "new.bat": "a\r\nb\r\n", "old.txt": "a\nc\n"}
    writes = (call("write", path=path, content=text) for path, text in texts.items())
    run = act(*writes, files={"old.txt": b"a\r\nb\r\n"})
    assert [data(run, path) for path in texts] == [b"no newline", b"a\r\nb\r\n", b"a\r\nc\r\n"]


def test_rename_overwrites_nothing(act):
    run = act(call("rename", path="notes.txt", to="menu.txt"), files={"menu.txt": "jam\n"})
    assert "in the way" in run.steps[0].result and not run.nodes


def test_a_notebook_is_read_and_edited_by_cell(act, server):
    image = nbformat.v4.new_output("display_data", {"image/png": "iVBORw0K" * 62_500})
    cells = [
        nbformat.v4.new_markdown_cell("# Sales"),
        nbformat.v4.new_code_cell("%matplotlib inline\ntotal = 1 - 2", outputs=[image]),
    ]
    text = nbformat.writes(nbformat.v4.new_notebook(cells=cells)) + "\n"
    run = act(
        call("read", path="sales.ipynb"),
        call("grep", pattern="iVBOR|total"),
        edit("sales.ipynb", "1 - 2", "(1 + 2"),
        edit("sales.ipynb", "1 - 2", "1 + 2"),
        edit("sales.ipynb", "1 + 2", "1 + 2\n# %% cell new (code)\nprint(total)"),
        files={"sales.ipynb": text.encode()},
    )
    assert "# %% cell 2 (code)\n%matplotlib inline\ntotal = 1 - 2" in run.steps[0].result
    assert "iVBORw0K" not in sent(server) and run.steps[1].result.startswith("1 match:")
    assert "would not parse (cell 2" in run.steps[2].result
    assert run.nodes[0].snapshot["sales.ipynb"].data.decode() == text.replace("1 - 2", "1 + 2")
    after = json.loads(data(run, "sales.ipynb"))
    nbformat.validate(after)
    assert after["cells"][2]["source"] == ["print(total)"] and after["cells"][1]["outputs"]


def test_binary_huge_long_and_missing_files_are_explained(act, server):
    files = {
        "logo.png": b"\x89PNG\0\0",
        "dump.csv": b"1,2\n" * 1_500_000,
        "long.txt": "".join(f"line {n}\n" for n in range(1, 50_001)),
        "wide.js": "x" * 400_000,
        "bad.ipynb": "{",
        "src/calc.py": BUGGY,
    }
    reads = [call("read", path=path) for path in [*list(files)[:5], "calc.py", "src"]]
    run = act(*reads, call("read", path="long.txt", line="49999"), files=files)
    expected = [
        "binary file of 6 bytes",
        "over 5 MB",
        "read on with line=",
        "the line goes on",
        "not a valid notebook",
        "Did you mean src/calc.py?",
        "is a folder with:\ncalc.py",
        "line 49999\nline 50000",
    ]
    for step, words in zip(run.steps, expected, strict=False):
        assert words in step.result and len(step.result) < 11_000
    assert run.ok


@pytest.mark.parametrize("program", ["ripgrep", "built in"])
def test_search_sees_the_agents_own_changes(act, monkeypatch, program):
    if program != "ripgrep":
        which = shutil.which
        monkeypatch.setattr(shutil, "which", lambda n, **k: None if n == "rg" else which(n, **k))
    run = act(
        call("grep", pattern="add("),
        edit("src/calc.py", "a - b", "a + b"),
        call("grep", pattern=r"a [-+] b", path="src"),
        call("grep", pattern="--files"),
        call("grep", pattern="^row"),
        call("glob", pattern="**/*.{py,md}"),
        files={"src/calc.py": BUGGY, "a.md": "a - b\n", "rows.txt": "row\n" * 500},
    )
    assert [step.result for step in run.steps[:4:2]] == [
        "1 match:\nsrc/calc.py:1:def add(a, b):",
        "1 match:\nsrc/calc.py:2:    return a + b",
    ]
    assert run.steps[3].result == "Nothing matches."
    assert run.steps[4].result.startswith("Over 100 matches, the first 100 shown")
    assert run.steps[5].result == "2 files:\na.md\nsrc/calc.py"


def test_it_can_start_from_an_empty_folder(act, folder, server):
    (folder / "notes.txt").unlink()
    act(call("write", path="index.html", content="<h1>Café</h1>\n")).apply()
    assert "The project is empty." in server.prompts[0]
    assert contents(folder) == {"index.html": "<h1>Café</h1>\n".encode()}
