"""Twenty-five awkward projects, with no text to match."""

import io
import json
import os
import subprocess
import zipfile
from pathlib import Path

import psutil
import pytest

import bonsai_nb as bonsai
from support import faults
from support.reducing import contents

REFUSED = {
    "passes": (2, "The command passes"),
    "secret-needed": (4, r"reads \.env"),
    "output-exists": (None, "is not empty"),
}
NAMES = [
    pytest.param(name, marks=pytest.mark.slow) if name == "many-files" else name
    for name in faults.FAULTS
]


@pytest.mark.parametrize("lang", ["python", "node"])
@pytest.mark.parametrize("name", NAMES)
def test_fault(name, lang, tmp_path, monkeypatch):
    case = faults.make(name, tmp_path / "case", lang)
    project, archive = Path(case["project"]), tmp_path / "result.zip"
    output = Path(case["output"] or tmp_path / "result")
    for variable, value in case["env"].items():
        monkeypatch.setenv(variable, value)
    before = contents(tmp_path / "case")
    extras = {"archive": archive, "dockerfile": True, "github_issue": True}
    extras |= {"include": "data/"} if name == "git-ignored-data" else {}
    runs = {} if name == "flaky" else {"final_runs": 1 if name == "flood" else 3}

    def reduce():
        return bonsai.reduce(
            case["command"], project, output=output, stdin=case["stdin"] or "", **extras, **runs
        )

    if name in REFUSED:
        with pytest.raises(bonsai.BonsaiError, match=REFUSED[name][1]) as refusal:
            reduce()
        assert getattr(refusal.value, "exit_code", None) == REFUSED[name][0]
        assert not any(secret in str(refusal.value) for secret in case["must_not_leak"])
        assert contents(tmp_path / "case") == before
        assert not archive.exists() and (case["output"] or not output.exists())
        return

    result = reduce()
    assert result.verified, result.problems
    assert contents(tmp_path / "case") == before
    assert not [
        p for p in psutil.process_iter(["cmdline"]) if faults.NAP in (p.info["cmdline"] or ())
    ]
    kept = b"\n".join(file.data for file in result.files.values())
    assert all(text.encode() in kept for text in case["must_keep"])
    assert not {"README.md", "extras/notes.txt"} & result.files.keys() and b"unused" not in kept
    shared = b"\n".join(
        [
            *contents(output).values(),
            json.dumps(result.to_json() | {"output": 0, "archive": 0}).encode(),
        ]
    )
    assert not any(text.encode() in shared for text in [*case["must_not_leak"], str(tmp_path)])

    if name == "exec-bit":
        assert (
            zipfile.ZipFile(io.BytesIO(archive.read_bytes()))
            .getinfo("bonsai-repro/run.sh")
            .external_attr
            >> 16
            & 0o100
        )
    if name == "encodings":
        main = (output / case["command"][1]).read_bytes()
        assert main.startswith(b"\xef\xbb\xbf") and main.count(b"\n") == main.count(b"\r\n") > 0
        assert b"caf\xe9" in kept
    if name == "flaky":
        assert "intermittent" in result.notes[0] and "makes it certain" in result.notes[0]
        assert bonsai.verify(output, final_runs=6)
    if name == "many-files":
        assert next(step for step in result.steps if step.files < 5).runs <= 5
    if name == "symlink-data":
        assert "data links to a place outside" in result.notes[0]
    if name not in ("flaky", "flood", "background-child", "child-holds-pipe"):
        # By hand, and with the original gone.
        project.rename(tmp_path / "moved")
        moved = {
            key: value.replace(str(project), str(output)) for key, value in case["env"].items()
        }
        given = (case["stdin"] or "").encode()
        run = subprocess.run(
            case["command"], cwd=output, env=os.environ | moved, input=given, capture_output=True
        )
        assert run.returncode and case["match"].encode() in run.stderr
