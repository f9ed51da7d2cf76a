"""Prints what a command returned, as text or as JSON, and gives the exit code."""

import json
import os
import shlex
from typing import Any

import click

from bonsai_nb.agent import outline
from bonsai_nb.core.activities import REPRODUCE, ROOT
from bonsai_nb.core.controls import worded
from bonsai_nb.core.errors import Exit
from bonsai_nb.core.text import some
from bonsai_nb.judge.verdict import as_a_fix, as_work_done
from bonsai_nb.models import sizes
from bonsai_nb.reducer.export.write import SNIPPET
from bonsai_nb.reducer.result import Reduction, Verification, amount
from bonsai_nb.session import questions, reports, views
from bonsai_nb.session.handles import (
    Bisection,
    Node,
    Run,
    Session,
    branch_of,
    state_of,
    transcript_of,
)
from bonsai_nb.ui.commands.agent import Worked
from bonsai_nb.ui.commands.chores import Committing, Explained, Mapped
from bonsai_nb.ui.commands.fixing import Fixed, Located, Reproduced
from bonsai_nb.ui.commands.grammar import Showing
from bonsai_nb.ui.commands.program import Checkup, Models
from bonsai_nb.ui.commands.reduction import Cleaned
from bonsai_nb.ui.progress import printable

_COLOURS = {
    "PASS": "green",
    "PARTIAL": "yellow",
    "FAIL": "red",
    "ok": "green",
    "note": "yellow",
    "broken": "red",
}


def present(result: object, showing: Showing) -> Exit:
    match result:
        case Fixed():
            return _fixed(result, showing)
        case Reproduced(node):
            return _reproduced(node, showing)
        case Bisection():
            return _bisected(result, showing)
        case Worked():
            return _worked(result, showing)
        case Reduction():
            return _reduction(result, showing)
        case Verification():
            return _verification(result, showing)
        case Checkup():
            return _checkup(result, showing)
        case Committing(is_done, draft, text):
            facts = {"draft": draft and draft.id, "message": draft and draft.message}
            _either(showing, {"committed": is_done} | facts, text)
            return _exit(is_done)
        case Models():
            _models(result, showing)
        case Located(files):
            lines = (
                f"{n:2}. {f.path}  {', '.join(f.functions[:3])}" for n, f in enumerate(files, 1)
            )
            _either(showing, {"files": [file._asdict() for file in files]}, "\n".join(lines))
        case Explained(text):
            _either(showing, {"explanation": text}, text)
        case Mapped(symbols, depth):
            _either(showing, {"files": symbols}, outline.draw(symbols, depth))
        case Cleaned(count):
            _either(showing, {"removed": count}, f"Unfinished reductions removed: {count}.")
        case str():
            click.echo(_shown(result))
    return Exit.OK


def _shown(text: str) -> str:
    return printable(worded(text, "command"))


def _exit(is_good: object) -> Exit:
    return Exit.OK if is_good else Exit.FELL_SHORT


def _either(showing: Showing, facts: dict[str, Any], text: str) -> None:
    click.echo(json.dumps(facts) if showing.as_json else _shown(text))


def print_diff(diff: str, err: bool = False) -> None:
    for line in printable(diff).splitlines():
        click.secho(line, fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]), err=err)


# Sessions


def _summary(node: Node) -> dict[str, Any]:
    return reports.summary(state_of(node.session), branch_of(node))


def _verdict(node: Node) -> str:
    return as_a_fix(node.verdict, is_root=not node.parent)


def _tree_facts(session: Session) -> dict[str, Any]:
    rows = [_summary(node) | {"verdict": _verdict(node)} for node in session.nodes]
    return {"best": session.best and session.best.id, "nodes": rows}


def _fixed(result: Fixed, showing: Showing) -> Exit:
    session = result.session
    best = session.best
    if showing.as_json:
        asked = [
            {
                "call": each.call.source,
                "path": each.call.path,
                "outcomes": {id: str(behaviour) for id, behaviour in each.behaviours.items()},
            }
            for each in questions.open_questions(state_of(session))
        ]
        facts = {"questions": asked, "applied": bool(best and result.applied)}
        click.echo(json.dumps(_tree_facts(session) | facts))
        return _exit(best and not result.is_held)
    starts = [node for node in session.nodes if branch_of(node).activity in (ROOT, REPRODUCE)]
    for node in [*starts, *session.ranked]:
        verdict = click.style(f"{_verdict(node):9}", _COLOURS.get(_verdict(node)), bold=True)
        twin = f" Same as node {node.duplicate_of.id}." if node.duplicate_of else ""
        label = node.provenance.strategy or node.activity
        click.echo(f"{node.id:3} {verdict} {label}: {_shown(node.reason)}{twin}")
    _say_interpreter(session.root)
    top = next(iter(session.ranked), None)
    source = state_of(session).root.planted.source
    if top and not best and source in ("cell", "notebook") and top.verdict != "FAIL":
        click.echo(f"\nThe top node is {top.id}, which is not a PASS:\n")
        print_diff(views.readable_diff(state_of(session), branch_of(top)))
        if source == "notebook" and not result.written:
            click.echo(f"\n`bonsai-nb apply --node {top.id}` writes it all the same.")
    if best:
        click.echo(
            f"\nBest is node {best.id} (confinement: {state_of(session).judge.runner.sandbox}):\n"
        )
        print_diff(views.readable_diff(state_of(session), branch_of(best)))
        if left_out := _summary(best)["left_out_diff"]:
            click.echo("\nIts edits to the tests were left out, and `apply` does not write them:\n")
            print_diff(left_out)
        if folder := _summary(best)["reports"]:
            click.echo(f"\nReports: {folder}")
        if not state_of(session).project.origin and source != "cell":
            click.echo(
                "\n`bonsai-nb undo` takes it back."
                if result.applied
                else "\n`bonsai-nb apply` writes it."
            )
    if result.written:
        click.echo(f"\nWrote {result.written}, with {f'node {top.id}' if top else 'no change'}.")
    print_question(session, "bonsai-nb", is_held=result.is_held)
    return _exit(best and not result.is_held)


def _say_interpreter(node: Node) -> None:
    if node.result and node.result.interpreter:
        click.echo(f"Run with {_shown(node.result.interpreter)}.", err=True)


def print_question(session: Session, program: str, *, is_held: bool) -> None:
    state = state_of(session)
    if not questions.is_pressing(state):
        return
    asked = questions.open_questions(state)[0]
    opening = "Nothing was applied, as a question is open" if is_held else "A question is open"
    click.secho(f"\n{opening}:", bold=True)
    click.echo(_shown(f"  {questions.wording(asked)}"))
    stated = shlex.quote(f"{asked.call.source} == VALUE")
    click.echo(_shown(f"To answer it, run `{program} fix` again with --answer {stated}"))


def _reproduced(node: Node, showing: Showing) -> Exit:
    if node.result:
        node.report()
    if not showing.as_json:
        _say_interpreter(node)
    facts = _summary(node)
    text = f"{node.diff}\n{node.verdict}: {node.reason}".lstrip()
    _either(showing, facts, f"{text}\nReports: {facts['reports']}" if facts["reports"] else text)
    return _exit(node.verdict == "REPRODUCED")


def _bisected(found: Bisection, showing: Showing) -> Exit:
    node = found.node
    if showing.as_json:
        names = ("commit", "release", "suspects", "diff", "pin", "warnings", "runs", "summary")
        facts = {name: getattr(found, name) for name in names}
        facts["tried"] = list(map(vars, found.tried))
        click.echo(json.dumps(facts | {"node": node and _summary(node)}))
        return _exit(found.commit or found.release)
    for version in found.tried:
        colour = {"good": "green", "bad": "red", "skipped": "yellow"}[version.state]
        why = f": {version.reason}" if version.reason else ""
        click.echo(f"{click.style(f'{version.state:8}', colour)}{_shown(version.title + why)}")
    _say_interpreter(node or found.session.root)
    click.echo(f"\n{_shown(found.summary)}\n")
    print_diff(found.diff)
    if node:
        click.echo(f"\nTaking that back is {node.verdict}. {_shown(node.reason)}")
        if node.verdict == "PASS" and not state_of(node.session).project.origin:
            click.echo("`bonsai-nb apply` writes it.")
    return _exit(found.commit or found.release)


# The agent


def _worked(result: Worked, showing: Showing) -> Exit:
    if showing.as_json:
        facts = _facts(result.main) | {"applied": result.applied}
        facts |= {"runs": list(map(_facts, result.runs)), **_tree_facts(result.session)}
        click.echo(json.dumps(facts | ({"error": str(result.failure)} if result.failure else {})))
    else:
        _print_runs(result.runs, result.main, result.applied)
    return Exit.ERROR if result.failure else _exit(any(run.ok for run in result.runs))


def _facts(run: Run) -> dict[str, Any]:
    steps = [
        {
            "tool": step.tool,
            "title": step.title,
            "result": step.result,
            "failed": step.failed,
            "node": step.node and step.node.id,
            **turn.called.model_dump(include={"prompt_tokens", "cached_tokens", "tokens"}),
        }
        for step, turn in zip(run.steps, transcript_of(run).turns, strict=True)
    ]
    node = run.node
    return {
        "state": run.state,
        "summary": run.summary,
        "node": node.id,
        "verdict": as_work_done(node.verdict, is_root=not node.parent),
        "diff": node.diff,
        "left_out": views.left_out(state_of(run.session), branch_of(node)),
        "steps": steps,
    }


def _print_runs(runs: list[Run], main: Run, applied: bool) -> None:
    node = main.node
    if node.diff:
        print_changes(main)
        click.echo()
    for number, run in enumerate(runs, 1):
        print_ending(run, f"Attempt {number}: " if len(runs) > 1 else "")
    if main.state == "check failed":
        click.echo("If that check is not the task, give another after `--`, or use --no-check.")
    if node.diff and not state_of(main.session).project.origin:
        click.echo(_what_next(node, main.ok, applied))


def _what_next(node: Node, is_done: bool, applied: bool) -> str:
    how = "bonsai-nb apply" if is_done else f"bonsai-nb apply --node {node.id}"
    text = f"Your files are untouched. `{how}` writes node {node.id}{'' if is_done else ' anyway'}."
    text = "`bonsai-nb undo` takes it back." if applied else text
    if left_out := views.left_out(state_of(node.session), branch_of(node)):
        accept = f"bonsai-nb apply --node {node.id} --accept-tests"
        text += f" To include its edits to {_shown(', '.join(left_out))}: `{accept}`."
    return text


def print_changes(run: Run) -> None:
    """A terminal's output often ends up in a log."""
    print_diff(
        state_of(run.session).tree.placeholders.redact(run.node.diff) or "Nothing has changed."
    )


def print_ending(run: Run, label: str = "") -> None:
    state = click.style(run.state.capitalize(), "green" if run.ok else "red", bold=True)
    if step := run.pending:
        how = "" if run.interactive else f" To approve it beforehand: --allow {step.tool}"
        click.echo(f"{label}{state}: {_shown(f'`{step.title}` was not approved.{how}')}")
    elif run.state == "answered":
        click.echo(_shown(run.summary))
    else:
        click.echo(f"{label}{state}: {_shown(run.summary)}".removesuffix(": "))
    if run.nodes:
        click.echo(_shown(f"Node {run.node.id} is {run.node.verdict}. {run.node.reason}"))
    elif run.state == "done":
        click.echo("It changed no file.")
    sent, reused, written = run.tokens
    if sent:
        cached = f" ({reused:,} reused)" if reused else ""
        click.secho(f"{sent:,} tokens in{cached}, {written:,} out.", dim=True, err=True)


# The reducer


def _banner(text: str, is_good: bool, showing: Showing, bold: bool = False) -> None:
    colour = False if showing.no_color or os.environ.get("NO_COLOR") else None
    click.secho(_shown(text), fg="green" if is_good else "red", bold=bold or None, color=colour)


def _reduction(result: Reduction, showing: Showing) -> Exit:
    if showing.as_json:
        click.echo(json.dumps(result.to_json()))
    elif showing.quiet:
        click.echo(result.output or "")
    else:
        _banner(f"\n{result.state}\n", result.verified, showing, bold=True)
        _print_figures(result, showing.verbose)
    for problem in result.problems:
        click.echo(f"bonsai-nb: {_shown(problem)}", err=True)
    return Exit.INTERRUPTED if result.interrupted else _exit(result.verified)


def _print_figures(result: Reduction, verbose: bool) -> None:
    runs = f"{result.runs} in {result.seconds:.1f} s"
    rows = [
        ("Original", amount(result.steps[0])),
        ("Reproduction", amount(result.steps[-1])),
        ("Runs", f"{runs}; {result.ending}" if result.ending else runs),
        ("Folder", result.output),
        ("Snippet", result.snippet and result.output and result.output / SNIPPET),
        ("Archive", result.archive),
        *(("Data", data) for data in result.data),
        *(("Note", note) for note in result.notes),
    ]
    if verbose:
        rows += [("Kept", f"{p.path}:{p.line} {p.what}: {p.reason}") for p in result.kept]
        rows += [
            ("Removed", f"{path or 'files'}: {some(names, 20)}")
            for path, names in result.removed.items()
        ]
    for name, value in rows:
        if value:
            click.echo(_shown(f"{name:14}{value}"))


def _verification(found: Verification, showing: Showing) -> Exit:
    if showing.as_json:
        click.echo(json.dumps(vars(found) | {"verified": found.verified}))
    elif not (showing.quiet and found.verified):
        _banner(repr(found), found.verified, showing)
    return _exit(found.verified)


# This installation


def _models(result: Models, showing: Showing) -> None:
    settings = result.settings
    if showing.as_json:
        facts = {"chosen": settings.model, "models": [vars(offer) for offer in result.offers]}
        click.echo(json.dumps(facts | {"sizes": sizes.sizes(settings)}))
        return
    for offer in result.offers:
        notes = [offer.source, offer.note, offer.url and f"set BONSAI_BASE_URL={offer.url}"]
        if offer.needs_download:
            notes.append(f"fetch with `bonsai-nb models --download {offer.name}`")
        mark = "*" if offer.name == settings.model else " "
        click.echo(_shown(f"{mark} {offer.name or '-':14} {'; '.join(filter(None, notes))}"))
    click.echo(
        f"\n* chosen by {settings.origin('model')}. Use --model or BONSAI_MODEL for another."
    )
    click.echo(f"\n{sizes.guide(settings)}")


def _checkup(result: Checkup, showing: Showing) -> Exit:
    is_well = all(finding.state != "broken" for finding in result.findings)
    if showing.as_json:
        click.echo(json.dumps({"ok": is_well, "checks": [f._asdict() for f in result.findings]}))
    else:
        for name, state, text in result.findings:
            click.echo(f"{click.style(f'{state:7}', _COLOURS[state])}{name:13}{_shown(text)}")
    return _exit(is_well)
