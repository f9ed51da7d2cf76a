"""Locates, reproduces and judges patches on eight real bugs, given only repository, issue and test.

python tests/benchmarks/real_bugs.py [--only locate|verdicts|cost] [NAME...]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import uv
from libraries import sdist

import bonsai_nb as bonsai
from bonsai_nb.core.edits import unified_diff
from bonsai_nb.core.snapshot import File
from bonsai_nb.languages.functions import functions_of
from bonsai_nb.session.handles import state_of

CASES = json.loads(Path(__file__).with_name("bugs.json").read_text())["cases"]


def checkout(case, scratch):
    folder = shutil.copytree(sdist(case["package"], case["buggy_version"]), f"{scratch}/repo")
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    for step in (["init", "-q"], ["add", "-Af"], ["commit", "-qm", "release"]):
        subprocess.run(["git", *identity, *step], cwd=folder, check=True)
    return Path(folder)


def open_case(case, folder):
    issue = f"{case['issue_title']}\n\n{case['issue_body']}"
    session = bonsai.repo(folder.as_uri()).session(issue, trust=True)
    state_of(session).print = lambda _: None
    return session


def diff(node, texts):
    changed = node.snapshot.changed({path: File(text.encode()) for path, text in texts.items()})
    return unified_diff(node.snapshot, changed, texts).decode()


def patches(case, shown):
    """The next release's files; where those need more of that release, only the fixed functions."""
    old, new = (sdist(case["package"], case[f"{side}_version"]) for side in ("buggy", "fixed"))
    overlay = {path: (new / path).read_text() for path in case["fix_files"]}
    primary, (test_path,) = case["primary_file"], shown.changed_files
    found = {"upstream": overlay}
    if not case["overlay_is_complete"]:
        text = (old / primary).read_text()
        (name,) = case["fix_functions"][primary]
        ours, theirs = (
            next(span.lines for span in functions_of(primary, side) if span.name == name)
            for side in (text, overlay[primary])
        )
        lines = text.split("\n")
        lines[ours.start - 1 : ours.stop - 1] = overlay[primary].split("\n")[
            theirs.start - 1 : theirs.stop - 1
        ]
        found = {"upstream": {primary: "\n".join(lines)}, "overlay": overlay}
    found["no-op"] = {primary: (old / primary).read_text() + "# fixed\n"}
    found["skip"] = {
        test_path: f"import pytest\npytestmark = pytest.mark.skip\n{case['regression_test']}"
    }
    return found


def locate(case, folder):
    session = open_case(case, folder)
    ranks = []
    for test in (None, case["regression_test"]):
        paths = [place.path for place in session.locate(test, limit=1000)]
        ranks.append(paths.index(case["primary_file"]) + 1)
    return f"rank {ranks[0]} from the text, {ranks[1]} with the test"


def verdicts(case, folder):
    session = open_case(case, folder)
    shown = session.reproduce(case["regression_test"])
    diffs = {name: diff(shown, texts) for name, texts in patches(case, shown).items()}
    nodes = dict(zip(diffs, session.patch(*diffs.values()), strict=True))
    found = ", ".join(f"{name} {node.verdict}" for name, node in nodes.items())
    return f"{shown.verdict}; {found}\n    {shown.reason[:300]}\n    {nodes['upstream'].reason}"


def cost(case, folder):
    """Four distinct passing candidates, against four times clone, install and test, in turn."""
    os.environ["BONSAI_HOME"] = str(folder.parent / "cold-home")
    started = time.monotonic()
    session = open_case(case, folder)
    shown = session.reproduce(case["regression_test"])
    texts = patches(case, shown)["upstream"]
    four = [diff(shown, {path: f"{text}# {n}\n" for path, text in texts.items()}) for n in range(4)]
    prepared = time.monotonic()
    session.patch(*four)
    ended = time.monotonic()

    runner = state_of(session).judge.runner
    for n in range(4):  # with the same commands, and uv's cache as warm as it gets
        clone = folder.parent / f"separate-{n}"
        subprocess.run(["git", "clone", "-q", folder, clone], check=True)
        for command in [*runner.installation.toolchain.setup, runner.check.argv]:
            python = (
                f"{clone}.env/venv/bin/python" if command is runner.check.argv else sys.executable
            )
            words = {"{uv}": uv.find_uv_bin(), "{python}": python}
            argv = [words.get(word, word.replace("{env}", f"{clone}.env")) for word in command]
            subprocess.run(argv, cwd=clone, capture_output=True, check=True)
    separate = time.monotonic() - ended
    ours, whole = ended - prepared, ended - started
    return (
        f"separate {separate:.0f} s; four candidates {ours:.0f} s ({ours / separate:.2f}); "
        f"with clone, install, baseline and reproduction {whole:.0f} s ({whole / separate:.2f})"
    )


def main():
    parts = {"locate": locate, "verdicts": verdicts, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the start of a case's name")
    parser.add_argument("--only", action="append", choices=parts)
    options = parser.parse_args()
    for case in (c for c in CASES if c["name"].startswith(tuple(options.names or [""]))):
        with tempfile.TemporaryDirectory() as scratch:
            folder = checkout(case, scratch)
            os.environ["BONSAI_HOME"] = f"{scratch}/home"
            for part in options.only or parts:
                print(f"{case['name']}: {parts[part](case, folder)}", flush=True)


if __name__ == "__main__":
    main()
