"""A node as a folder of its own, with its logs, its diff and a report in `.bonsai-reports/`."""

import json
import shlex
import tempfile
from pathlib import Path
from typing import Any

from bonsai_nb.core.branch import Branch
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.paths import is_added
from bonsai_nb.core.snapshot import write_file
from bonsai_nb.core.text import fenced
from bonsai_nb.judge.applicable import vouched
from bonsai_nb.run import added, git
from bonsai_nb.run.install import show
from bonsai_nb.session import clones, views
from bonsai_nb.session.state import State


def commands(state: State, branch: Branch) -> dict[str, str]:
    runner = state.judge.runner
    snapshot = state.tree.snapshot(branch)
    setup = runner.installation.toolchain.setup if runner.installation else ()
    own = [path for path in branch.changes if is_added(path) and path in snapshot]
    alone = (added.command_for(path, snapshot, runner.check.argv) for path in own)
    found = {
        "setup": " && ".join(map(show, setup)),
        "build": shlex.join(runner.check.build),
        "test": str(runner.check),
        "reproduction": " && ".join(show(tuple(argv)) for argv in alone),
    }
    return {step: command for step, command in found.items() if command}


def summary(state: State, branch: Branch) -> dict[str, Any]:
    clone = clones.path_of(branch)
    verdict = state.judge.verdict(branch)
    twin = views.duplicate_of(state, branch)
    return {
        "id": branch.id,
        "parent": branch.parent and branch.parent.id,
        "activity": branch.activity.name,
        "plan": branch.provenance.strategy,
        "verdict": verdict.name,
        "reason": views.reason(state, branch),
        "warning": branch.provenance.warning,
        "duplicate_of": twin and twin.id,
        "changed_files": sorted(branch.changes),
        "diff": views.diff(state, branch),
        "left_out_diff": views.left_out_diff(state, branch),
        "commands": commands(state, branch),
        "clone": str(clone) if clone.exists() else None,
        "reports": str(clone / clones.REPORTS) if clone.exists() else None,
    }


def write_report(state: State, branch: Branch) -> Path:
    clone = clones.path_of(branch)
    state.judge.require_runnable(branch)
    reports = clone / clones.REPORTS
    try:
        if not clone.exists():  # once made it is the user's, and only the reports are rewritten
            clone.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=clone.parent) as scratch:
                fresh = Path(scratch, "clone")
                if (project := state.project).folder and project.whole:
                    secret = (str(path.relative_to(project.folder)) for path in project.withheld)
                    git.clone_history(project.folder, fresh, [*secret, *project.links])
                for path, file in sorted(
                    {**state.project.extras, **vouched(state.judge, branch)}.items(),
                    key=lambda f: f[1].mode == "link",
                ):
                    write_file(fresh / path, file)
                fresh.rename(clone)
            clones.note_made(clone)
        clones.note_used(clone)
        if reports.is_symlink() or any(entry.is_symlink() for entry in reports.glob("*")):
            raise CheckError(f"{reports} is or holds a link, so no report was written.")
        reports.mkdir(exist_ok=True)
        for name, text in texts(state, branch).items():
            (reports / name).write_bytes(text.encode(errors="surrogateescape"))
    except OSError as error:
        raise CheckError(f"Cannot write the report of node {branch.id}: {error}") from None
    return reports


def texts(state: State, branch: Branch) -> dict[str, str]:
    result = state.judge.result(branch)
    verdict = state.judge.verdict(branch)
    installation = state.judge.runner.installation
    opened = state.tree.opened
    facts: dict[str, Any] = summary(state, branch) | {
        "issue": state.issue and vars(state.issue),
        "base_commit": opened and opened.commit,
        "tests": result
        and result.only(lambda test: result.tests[test] != "passed" or is_added(test)).tests,
        "passed": result and len(result.named("passed")),
    }
    steps = "\n".join(f"{step}: {command}" for step, command in facts["commands"].items())
    sections = [
        f"# Node {branch.id}: {verdict.name}",
        fenced(verdict.reason, "text"),
        f"Base commit: {facts['base_commit'] or 'none'}",
        f"## Commands\n\n{fenced(steps, 'text')}",
        branch.provenance.reasoning and f"## Plan\n\n{fenced(branch.provenance.reasoning, 'text')}",
        f"## Changes\n\n{fenced(views.diff(state, branch), 'diff')}\n",
        facts["left_out_diff"]
        and f"## Edits to tests, left out\n\n{fenced(facts['left_out_diff'], 'diff')}\n",
    ]
    has_log = installation and installation.log.exists()
    return {
        ".gitignore": "*\n",
        "setup.log": installation.log.read_text("utf-8")
        if installation and has_log
        else "No set-up was needed.\n",
        "build.log": (result and result.build_output) or "There is no build output.\n",
        "test.log": result.output if result else "It has not been run.\n",
        "changes.diff": views.diff(state, branch),
        "report.md": "\n\n".join(filter(None, sections)),
        "report.json": json.dumps(facts, indent=1) + "\n",
    }
