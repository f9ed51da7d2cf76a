"""Small jobs on a project that grow no tree: explain, commit, map and init.

With `replay`, as in a notebook, a model is not asked the same thing twice.
"""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bonsai_nb.agent import one_shot, outline
from bonsai_nb.agent.dialogue import Budget
from bonsai_nb.agent.working_copy import Copy
from bonsai_nb.core.config import Settings, load_settings
from bonsai_nb.core.errors import EditError, InputError, ModelError
from bonsai_nb.core.events import AnyEvent, Drafted, Noted
from bonsai_nb.core.inputs import read_input
from bonsai_nb.core.job import Job
from bonsai_nb.core.placeholders import Placeholders
from bonsai_nb.core.project import Project, read_project
from bonsai_nb.core.record import Journal, records_of
from bonsai_nb.core.secrets import Secrets, is_credential
from bonsai_nb.core.snapshot import File, Snapshot, fingerprint
from bonsai_nb.core.tree import Tree
from bonsai_nb.core.walk import project_root, rules_above
from bonsai_nb.models.base import Model, Reply, Request
from bonsai_nb.models.choose import choose_model, usual_context
from bonsai_nb.models.replies import split_reasoning
from bonsai_nb.run import git

_STARTERS = {
    ".bonsaiignore": """\
# What no model may see or change, beyond .gitignore, and in the same syntax.
# `!path` gives the agent a file that git ignores.
*.log
*.min.js
*.map
coverage/
""",
    "bonsai.toml": """\
# This project's settings. Keys, servers and grants belong in your own config.toml.
# model = "bonsai-4b"
# max_steps = 20
# shell_timeout = 120
""",
}


class Text(str):
    """Shows in a notebook as it would print."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, repr=False)
class CommitDraft:
    """A commit message, which is good only for what was staged when it was written."""

    id: str
    message: str
    files: list[str]

    def __repr__(self) -> str:
        return f"{self.message}\n\nNothing is committed until you confirm {self.id!r}."


def explain(
    path: Path, question: str, arguments: Mapping[str, Any], job: Job, *, replay: bool
) -> Text:
    file = path.expanduser().resolve()
    if not file.is_file():
        raise InputError(f"There is no file {path}.")
    folder = project_root(file.parent) or file.parent
    name = file.relative_to(folder).as_posix()
    settings = load_settings(arguments, folder)
    copy = _outside_view(folder, [name], settings)
    model = choose_model(settings)
    try:
        copy = replace(copy, snapshot=Snapshot({copy.path(name): File(read_input(file))}))
        copy.text(name)
    except EditError as error:
        raise InputError(str(error)) from None
    notes = _notes(folder)

    def ask(key: str) -> str:
        view = replace(copy, room=_room(model, settings, job))
        answer = view.redact(_ask(model, one_shot.explanation(view, name, question), job))
        if not answer:
            raise ModelError(f"{model.name} gave an empty answer.")
        if key:
            notes.add(Noted(text=answer, key=key))
        return answer

    key = fingerprint("explain", copy.snapshot.digest, question, settings.model)
    return Text(notes.once(key, ask, _text_of, replay=replay))


def draft_commit(
    path: Path, hint: str, arguments: Mapping[str, Any], job: Job, *, replay: bool
) -> CommitDraft | None:
    """None if nothing is staged. Credentials and ignored files are named, but not sent."""
    folder = git.top(path)
    staged = git.staged_state(folder)
    diffs = git.staged_diffs(folder)
    if not diffs:
        return None
    settings = load_settings(arguments, folder)
    notes = _notes(folder)

    def write(key: str) -> str:
        message = _commit_message(folder, diffs, hint, settings, job)
        draft_id = uuid.uuid4().hex[:6]
        notes.add(Drafted(staged=staged, message=message, key=f"draft {draft_id}"))
        notes.add(Noted(text=draft_id, key=key))
        return draft_id

    key = fingerprint("commit", staged, hint, settings.model)
    draft_id = notes.once(key, write, _text_of, replay=replay)
    return CommitDraft(draft_id, _drafted(notes, draft_id, folder).message, list(diffs))


def _commit_message(
    folder: Path, diffs: dict[str, str], hint: str, settings: Settings, job: Job
) -> str:
    copy = _outside_view(folder, list(diffs), settings)
    model = choose_model(settings)
    diffs = dict(diffs)
    for name in diffs:
        try:
            copy.path(name)
            diffs[name] = copy.redact(diffs[name])
        except EditError:
            diffs[name] = ""
    request = one_shot.commit_request(diffs, copy.redact(hint), _room(model, settings, job))
    for temperature in (0.2, 0.7):
        answer = _ask(model, replace(request, temperature=temperature), job)
        if message := one_shot.commit_message(copy.redact(answer)):
            return message
    raise ModelError(
        f"{model.name} twice wrote no conventional message: {copy.redact(answer)[:200]}"
    )


def commit(path: Path, draft_id: str) -> Text:
    folder = git.top(path)
    notes = _notes(folder)

    def work(key: str) -> str:
        draft = _drafted(notes, draft_id, folder)
        if draft.staged != git.staged_state(folder):
            raise InputError("Nothing was committed: what is staged has changed since that draft.")
        made = git.commit_staged(folder, draft.message)[:10]
        notes.add(Noted(text=made, key=key))
        return f"Committed {made}."

    def recall(event: AnyEvent) -> str:
        return f"That was committed as {_text_of(event)}, so it is not repeated."

    return Text(notes.once(f"committed {draft_id}", work, recall, replay=True))


def symbols(folder: Path) -> dict[str, list[str]]:
    return outline.symbols(Snapshot(read_project(_folder(folder)).files))


def init(folder: Path) -> Text:
    """Writes the starter files that are missing, and says what the agent will see."""
    read_project(_folder(folder))  # refuses the home folder before anything is written
    lines = []
    for name, text in _STARTERS.items():
        try:
            with (folder / name).open("x", encoding="utf-8") as file:
                file.write(text)
            lines.append(f"Wrote {name}.")
        except FileExistsError:
            lines.append(f"Kept your {name}.")
        except OSError as error:
            raise InputError(f"Cannot write {folder / name}: {error.strerror}.") from None
    found = symbols(folder)
    lines.append(
        f"The agent sees {len(found):,} files; functions: {sum(map(len, found.values())):,}."
    )
    return Text("\n".join(lines))


def _folder(path: Path) -> Path:
    if not path.is_dir():
        raise InputError(f"{path} is not a folder.")
    return path


def _outside_view(folder: Path, paths: list[str], settings: Settings) -> Copy:
    """The gate for these paths, without reading the rest of the project."""
    credentials = [path for path in folder.iterdir() if is_credential(path)]
    project = Project(folder, rules=rules_above(folder, paths))
    return Copy(Snapshot({}), project, Placeholders(Secrets.of(settings, credentials)))


def _room(model: Model, settings: Settings, job: Job) -> int:
    context = model.connect(job).context or usual_context(settings)
    return min(Budget(context).prompt * 2, 60_000)


def _ask(model: Model, request: Request, job: Job) -> str:
    def show(reply: Reply) -> None:
        job.progress("reply", f"{reply.characters:,} characters")

    return split_reasoning(model.reply(request, job, show).text)[1].strip()


def _notes(folder: Path) -> Tree:
    return Tree(journal=Journal(records_of(folder) / "notes.jsonl"))


def _text_of(event: AnyEvent) -> str:
    return event.text if isinstance(event, Noted) else ""


def _drafted(notes: Tree, draft_id: str, folder: Path) -> Drafted:
    if isinstance(found := notes.by_key.get(f"draft {draft_id}"), Drafted):
        return found
    raise InputError(f"There is no draft {draft_id!r} for {folder}.")
