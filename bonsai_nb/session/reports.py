"""A node as a folder of its own, with its logs, its diff and a report in `.bonsai-reports/`."""

from __future__ import annotations

import json
import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bonsai_nb.core.config import home
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.snapshot import write_file
from bonsai_nb.core.verdict import is_added
from bonsai_nb.models.replies import fenced
from bonsai_nb.running import added, git
from bonsai_nb.running.dependencies import show

if TYPE_CHECKING:
    from bonsai_nb.session.node import Node


def clone_path(node: Node) -> Path:
    return (
        home("data")
        / "clones"
        / node.branch.planted.id[:10]
        / f"node-{node.id}-{node.branch.uid[:6]}"
    )


def commands(node: Node) -> dict[str, str]:
    runner = node.session.judge.runner
    setup = runner.dependencies.toolchain.setup if runner.dependencies else ()
    own = [path for path in node.branch.changes if is_added(path) and path in node.snapshot]
    alone = (added.command_for(path, node.snapshot, runner.check.argv) for path in own)
    found = {
        "setup": " && ".join(map(show, setup)),
        "build": shlex.join(runner.check.build),
        "test": str(runner.check),
        "reproduction": " && ".join(show(tuple(argv)) for argv in alone),
    }
    return {step: command for step, command in found.items() if command}


def summary(node: Node) -> dict[str, Any]:
    clone = clone_path(node)
    return {
        "id": node.id,
        "parent": node.parent and node.parent.id,
        "activity": node.activity,
        "plan": node.provenance.strategy,
        "verdict": node.verdict,
        "reason": node.reason,
        "warning": node.provenance.warning,
        "duplicate_of": node.duplicate_of and node.duplicate_of.id,
        "changed_files": node.changed_files,
        "diff": node.diff,
        "commands": commands(node),
        "clone": str(clone) if clone.exists() else None,
        "reports": str(clone / ".bonsai-reports") if clone.exists() else None,
    }


def write_report(node: Node) -> Path:
    session, clone = node.session, clone_path(node)
    session.judge.require_runnable(node.branch)
    reports = clone / ".bonsai-reports"
    try:
        if not clone.exists():  # once made it is the user's, and only the reports are rewritten
            clone.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=clone.parent) as scratch:
                fresh = Path(scratch, "clone")
                if (project := session.project).folder and project.whole:
                    secret = (str(path.relative_to(project.folder)) for path in project.withheld)
                    git.clone_history(project.folder, fresh, [*secret, *project.links])
                for path, file in sorted(
                    {**session.project.extras, **node.snapshot}.items(),
                    key=lambda f: f[1].mode == "link",
                ):
                    write_file(fresh / path, file)
                fresh.rename(clone)
        if reports.is_symlink() or any(entry.is_symlink() for entry in reports.glob("*")):
            raise CheckError(f"{reports} is or holds a link, so no report was written.")
        reports.mkdir(exist_ok=True)
        for name, text in _files(node).items():
            (reports / name).write_bytes(text.encode(errors="surrogateescape"))
    except OSError as error:
        raise CheckError(f"Cannot write the report of node {node.id}: {error}") from None
    return reports


def _files(node: Node) -> dict[str, str]:
    session, result = node.session, node.result
    dependencies = session.judge.runner.dependencies
    opened = session.tree.opened
    facts: dict[str, Any] = summary(node) | {
        "issue": session.issue and vars(session.issue),
        "base_commit": opened and opened.commit,
        "tests": result
        and result.only(lambda test: result.tests[test] != "passed" or is_added(test)).tests,
        "passed": result and len(result.named("passed")),
    }
    steps = "\n".join(f"{step}: {command}" for step, command in facts["commands"].items())
    sections = [
        f"# Node {node.id}: {node.verdict}",
        fenced(node.reason, "text"),
        f"Base commit: {facts['base_commit'] or 'none'}",
        f"## Commands\n\n{fenced(steps, 'text')}",
        node.provenance.reasoning and f"## Plan\n\n{fenced(node.provenance.reasoning, 'text')}",
        f"## Changes\n\n{fenced(node.diff, 'diff')}\n",
    ]
    has_log = dependencies and dependencies.log.exists()
    return {
        ".gitignore": "*\n",
        "setup.log": dependencies.log.read_text("utf-8")
        if dependencies and has_log
        else "No set-up was needed.\n",
        "build.log": (result and result.build_output) or "There is no build output.\n",
        "test.log": result.output if result else "It has not been run.\n",
        "changes.diff": node.diff,
        "report.md": "\n\n".join(filter(None, sections)),
        "report.json": json.dumps(facts, indent=1) + "\n",
    }
