import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonsai_nb import EditError
from bonsai_nb.core.edits import replace_once, rewrite, text_of, unified_diff
from bonsai_nb.core.events import Delta
from bonsai_nb.core.snapshot import File, Snapshot

PIECES = [
    b"a",
    b"b = 1",
    b" ",
    b"\n",
    b"\r\n",
    b"\r",
    b"\xe9",
    b"\xc3\xa9",
    b"\x0c",
    b"\xe2\x80\xa8",
]
messy = st.lists(st.sampled_from(PIECES), max_size=20).map(b"".join)


def edited(data, old, new, path="a.py"):
    snapshot = Snapshot({path: File(data)})
    return rewrite(snapshot, path, text_of(path, snapshot[path]).replace(old, new)).data


@pytest.mark.parametrize(
    "data",
    [
        b"# coding: latin-1\r\n# th\xe9\r\nn = 1\r\n",
        b"\xef\xbb\xbf# th\xc3\xa9\nn = 1\n",
        b"# tea\r\nn = 1",
        b"a = 0\r\nb = 0\nn = 1  # th\xe9\r\nc = 0\n\n\n",
    ],
)
def test_an_edit_changes_exactly_one_byte(data):
    assert edited(data, "n = 1", "n = 2") == data.replace(b"n = 1", b"n = 2")


def test_new_lines_take_the_files_line_ends_and_encoding():
    assert edited(b"# coding: latin-1\r\nx = 1", "x = 1", "x = 1\ny = 'é'") == (
        b"# coding: latin-1\r\nx = 1\r\ny = '\xe9'"
    )
    with pytest.raises(EditError, match="has no '茶'"):
        edited(b"# coding: latin-1\nx = 1\n", "x = 1", "x = '茶'")


@given(messy)
def test_rewriting_a_file_with_its_own_text_changes_nothing(data):
    assert edited(data, "", "", "a.txt") == data


@given(messy, messy)
def test_a_delta_rebuilds_the_file(old, new):
    assert Delta.between(File(old), File(new)).applied_to(File(old)) == File(new)


@given(
    st.dictionaries(st.sampled_from("abc"), messy),
    st.dictionaries(st.sampled_from("abc"), st.none() | messy),
)
def test_a_digest_depends_on_content_alone(files, changes):
    child = Snapshot({p: File(d) for p, d in files.items()}).changed(
        {p: None if d is None else File(d) for p, d in changes.items()}
    )
    expected = {p: File(d) for p, d in (files | changes).items() if d is not None}
    assert dict(child) == expected
    assert child.digest == Snapshot(expected).digest


def test_replacing_is_exact_literal_and_unique():
    assert replace_once("max = 10\nx = 1\n", "x = 1", "x = $1\\1") == "max = 10\nx = $1\\1\n"
    assert replace_once("if a:\n    b()\n    c()\n", "b()\nc()", "d()\nif e:\n    f()") == (
        "if a:\n    d()\n    if e:\n        f()\n"
    )
    with pytest.raises(EditError, match="matches nothing"):
        replace_once("max = 10\n", "x = 1", "x = 2")
    with pytest.raises(EditError, match="lines 2 and 3"):
        replace_once("a = 1\nn = 0\nn = 0\n", "n = 0", "n = 9")


@pytest.mark.parametrize(
    "path", ["../a", "/a", "a/../../b", "C:a", "a\\b", ".git/hooks/x", "link/x"]
)
def test_no_edit_leaves_the_project(path):
    with pytest.raises(EditError):
        rewrite(Snapshot({"link": File(b"/etc", "link")}), path, "x")


def test_a_new_link_is_a_link_in_the_diff(tmp_path):
    diff = unified_diff(Snapshot({}), Snapshot({"latest": File(b"v2", "link")}), ["latest"])
    subprocess.run(["git", "apply"], input=diff, cwd=tmp_path, check=True)
    assert (tmp_path / "latest").readlink().name == "v2"


def test_git_applies_our_diffs(tmp_path):
    before = {"a é.py": b"x = 1\r\ny = 2", "gone.py": b"z\n", "latin.py": b"# th\xe9\nn = 1\n"}
    after = {"a é.py": b"x = 1\r\ny = 3", "new/file.py": b"w", "latin.py": b"# th\xe9\nn = 2\n"}
    for name, data in before.items():
        (tmp_path / name).write_bytes(data)
    old, new = (Snapshot({p: File(d) for p, d in side.items()}) for side in (before, after))
    subprocess.run(
        ["git", "apply"], input=unified_diff(old, new, before | after), cwd=tmp_path, check=True
    )
    assert {name: (tmp_path / name).read_bytes() for name in after} == after
    assert not (tmp_path / "gone.py").exists()
