"""Properties of every pass, on real source: this project's own."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bonsai_nb.analysis.failures import read_failures
from bonsai_nb.core.snapshot import File
from bonsai_nb.reducer.search.drafts import Outline
from support.samples import ROOT

SAMPLES = {
    path: (ROOT / path).read_bytes()
    for path in (
        "bonsai_nb/core/apply.py",
        "js/widget/layout.ts",
        "js/package.json",
        "pyproject.toml",
    )
}
SAMPLES["view.jsx"] = b"""\
import React, { useState as state } from "react";
export class A extends B { static n = 1; get x() { return [1, , 2]; } }
export default function View({ a, ...rest }) {
  if (a) one(); else if (rest) two(); else { three(); }
  switch (a) { case 1: case 2: go(); break; default: stop(); }
  return <ul id="x" {...rest}><li>{a}</li>caf\xc3\xa9<br /></ul>;
}
describe("view", () => { beforeEach(reset); it.each([1, 2])("n %i", (n) => expect(n).toBe(1)); });
"""
SAMPLES["tsconfig.json"] = b'{\n  // why\n  "a": [1, {"b": 2},], /* c */ "d": {}\n}\n'
SAMPLES |= {
    f"crlf/{p}": b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") for p, data in SAMPLES.items()
}
OUTLINE = Outline({path: File(data) for path, data in SAMPLES.items()})
OUTLINE.open(SAMPLES)


def test_every_pass_has_parts_here():
    passes = {part.reducer for file in OUTLINE.files.values() for part in file.walk()}
    assert passes == {
        "files",
        "manifests",
        "dependencies",
        "data",
        "comments",
        "tests",
        "source",
        "parts",
    }


@pytest.mark.parametrize("path", SAMPLES)
@settings(max_examples=40)
@given(chance=st.randoms(use_true_random=False))
def test_deleting_only_shrinks_and_kept_bytes_map_back(path, chance):
    parts, original = list(OUTLINE.files[path].walk())[1:], SAMPLES[path]
    draft, kept = OUTLINE.whole(), len(original)
    for _ in range(3):
        draft = OUTLINE.without(draft, chance.sample(parts, chance.randint(1, 4)))
        excerpt = OUTLINE.excerpt(path, draft[path])
        places = [there for _, there, _ in excerpt.spans]
        assert places == sorted(places) and len(excerpt.data) <= len(original)
        for here, there, length in excerpt.spans:
            assert excerpt.data[here : here + length] == original[there : there + length]
        words = len(
            b"".join(original[b : b + n] for _, b, n in excerpt.spans).translate(None, b" \t\r\n")
        )
        assert words <= kept
        kept = words
        assert excerpt.carry(excerpt.data, original) == original


@pytest.mark.parametrize("path", [path for path in SAMPLES if "tsconfig" not in path])
def test_nearly_any_one_part_can_go_and_leave_code_that_parses(path):
    parts = list(OUTLINE.files[path].walk())[1:]
    drafts = (OUTLINE.without(OUTLINE.whole(), [part]) for part in parts)
    assert sum(OUTLINE.parses(path, draft[path]) for draft in drafts) > 0.9 * len(parts)


@given(st.sampled_from(sorted(SAMPLES)), st.integers(0, 3000), st.binary(max_size=30))
def test_broken_source_is_still_outlined_within_its_bounds(path, place, noise):
    data = SAMPLES[path][:place] + noise + SAMPLES[path][place + 20 : 3000]
    outline = Outline({path: File(data)})
    outline.open([path])
    assert all(0 <= part.start <= part.end <= len(data) for part in outline.files[path].walk())


LINES = [
    *("Traceback (most recent call last):", '  File "<root>/a.py", line 3, in f', "KeyError: 'b'"),
    *("____ test_a ____", "E   assert 1 == 2", "a.py:3: AssertionError", "TAP version 13"),
    *(
        "not ok 1 - a",
        "  ---",
        "  error: 'x'",
        "  ...",
        "TypeError: x",
        "    at f (<root>/a.js:1:2)",
    ),
    *("a.ts(1,2): error TS2322: no", " FAIL  a.js > b", "● c", ""),
]


@given(st.lists(st.sampled_from(LINES) | st.text(max_size=20), max_size=25))
def test_any_output_gives_frames_in_the_project_only(lines):
    paths = {"a.py", "a.js", "a.ts"}
    failures = read_failures("\n".join(lines), paths)
    assert all(path in paths for failure in failures for path, _ in failure.frames)
