"""From an issue to its place in the code, a test that shows it, and fixes judged by that test."""

from __future__ import annotations

import os
import posixpath
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bonsai_nb.analysis.locate import locate as rank
from bonsai_nb.analysis.pasted import tidy
from bonsai_nb.core.edits import is_text, text_of
from bonsai_nb.core.errors import CheckError, EditError, InputError
from bonsai_nb.core.events import Noted, Provenance
from bonsai_nb.core.inputs import read_input
from bonsai_nb.core.snapshot import Changes, File, fingerprint
from bonsai_nb.core.tree import Candidate
from bonsai_nb.core.verdict import unusable_baseline
from bonsai_nb.fixing import reproducing
from bonsai_nb.models.base import Request
from bonsai_nb.models.choose import HOW_TO_CHOOSE, SEARCH, choose_model
from bonsai_nb.models.replies import split_reasoning
from bonsai_nb.running import git
from bonsai_nb.session.node import Node

if TYPE_CHECKING:
    from bonsai_nb.session.session import Session

TextOrPath = str | os.PathLike[str]
_ATTEMPTS = 3


class Place(NamedTuple):
    path: str
    functions: list[str]  # best first


def reproduction(session: Session) -> Node | None:
    """What fixes grow on: the newest test that shows the issue, or that the user gave."""
    nodes = [node for node in reversed(session.nodes) if node.activity == "reproduce"]
    usable = (node for node in nodes if not node.provenance.problem)
    return next((n for n in usable if n.verdict == "REPRODUCED" or not n.provenance.model), None)


def locate(session: Session, test: TextOrPath | None, ask: bool, limit: int) -> list[Place]:
    root, shown = session.root, reproduction(session)
    session.judge.require_runnable(root.branch)
    result = shown.result if shown else None
    clues = [str(session.issue or "")]
    if test is not None:  # run alone: the suite has nothing to add
        changes = _test_change(session, test)
        with session.job("Tracing the test", is_slow=True) as job:
            result = session.judge.runner.run_added(
                root.snapshot.changed(changes), min(changes), job
            )
        clues += [text_of(path, file) for path, file in changes.items() if file]
    elif shown:
        clues += shown.files.values()
    result = result or root.result
    clues += [result.messages.get(name, "") for name in result.failing[-3:]] if result else []
    if not "".join(clues).strip():
        raise InputError("There is nothing to go by: give an issue, or a test or check that fails.")
    clues += [_search_terms(session, clues[0] or clues[-1])] if ask else []
    found = rank(root.snapshot, "\n".join(clues), result.covered if result else None)
    return [Place(path, [span.name for span in spans[:5]]) for path, spans in found[:limit]]


def _search_terms(session: Session, report: str) -> str:
    model = choose_model(session.settings())
    key = fingerprint("terms", model.name, report)
    if not isinstance(noted := session.tree.by_key.get(key), Noted):
        task = "List up to 15 function, class or variable names that the faulty code may use."
        request = Request("Answer with names only.", f"{report[:4000]}\n\n{task}", max_tokens=150)
        with session.job("Asking for search terms", is_slow=True) as job:
            model.connect(job)
            reply = model.reply(request, job, lambda _: None).text
        terms = " ".join(split_reasoning(reply)[1].split()[:60])
        noted = session.tree.add(Noted(text=f"Search terms: {terms}", key=key))
    return noted.text.partition(": ")[2]


def reproduce(
    session: Session, test: TextOrPath | None, hint: str | None, model: str | None
) -> Node:
    if test is not None:
        candidate = Candidate(_test_change(session, test), Provenance("reproduce"))
        node = session.propose(session.root, candidate)
    elif not session.issue:
        raise InputError(
            "There is no issue to reproduce. Give a test, or use bonsai.repo().session()."
        )
    elif session.settings(model).model == SEARCH:
        raise InputError(f"Writing a test needs a model, unless you give the test. {HOW_TO_CHOOSE}")
    else:
        node = _ask_for_test(session, hint or "", model)
    session.say(f"{node.verdict}: {node.reason}")
    return node


def _ask_for_test(session: Session, hint: str, model: str | None) -> Node:
    with session.job("Running the project's own tests", is_slow=True) as job:
        session.catch_up(job)
    if why := session.root.result and unusable_baseline(session.root.result):
        # No test could be trusted, so none is paid for.
        return session.propose(session.root, Candidate({}, Provenance("reproduce", problem=why)))
    node = None
    for _ in range(_ATTEMPTS):
        (node,) = session.grow(session.root, "reproduce", 1, hint, model, retry_of=node)
        if node.verdict != "INCONCLUSIVE":
            break
    assert node
    return node


def _test_change(session: Session, test: TextOrPath) -> Changes:
    snapshot, folder, project = session.root.snapshot, None, session.project.folder
    if isinstance(test, os.PathLike):
        path = Path(test).resolve()
        file = File(read_input(path))
        text, suffix = text_of(path.name, file), path.suffix
        if not is_text(file):
            raise InputError(f"{path} is not text in UTF-8 or the like.")
        if project and project in path.parents:
            folder = posixpath.dirname(path.relative_to(project).as_posix())
    else:
        example = reproducing.example_test(snapshot) or session.root.branch.planted.main or "a.py"
        text, suffix = tidy(test), ".py" if "def test" in test else Path(example).suffix
    if not text.strip():
        raise InputError("The test is empty.")
    return reproducing.as_change(
        snapshot, reproducing.path_for(snapshot, suffix, text, folder), text
    )


def fix(session: Session, n: int, hint: str | None, model: str | None) -> list[Node]:
    has_model = session.settings(model).model != SEARCH
    parent = reproduction(session)
    if parent is None and has_model:
        reproduce(session, None, None, model)
        parent = reproduction(session)
    if parent is None:
        session.say(
            "No test shows the issue, so fixes are judged by the project's own tests alone."
        )
    parent = parent or session.root
    nodes = (parent.reduced or parent).fix(n, hint, model)
    if has_model and not any(node.verdict in ("PASS", "UNCHECKED") for node in nodes):
        due = [node for node in nodes if not node.duplicate_of]
        session.say("None passes, so each gets one chance to repair itself.")
        nodes += session.repair(due, hint, model)
    return _reported(nodes)


def patch(session: Session, patches: tuple[TextOrPath, ...]) -> list[Node]:
    parent = reproduction(session) or session.root
    session.judge.require_runnable(parent.branch)
    candidates = []
    for given in patches:
        is_file = isinstance(given, os.PathLike)
        data = read_input(Path(given)) if is_file else str(given).encode(errors="surrogateescape")
        name, problem = Path(given).name if is_file else "patch", ""
        try:
            changes = git.patched(parent.snapshot, data)
        except EditError as error:
            changes, problem = {}, str(error)
        candidates.append(Candidate(changes, Provenance("fix", strategy=name, problem=problem)))
    return _reported(session.propose_all(parent, candidates))


def _reported(nodes: list[Node]) -> list[Node]:
    for node in nodes:
        if node.session.issue and node.result:
            try:
                node.report()
            except CheckError as error:  # the verdicts stand without it
                node.session.say(str(error))
    return nodes
