"""Says, of the final draft, why each part stayed, and names what went."""

import re
from collections.abc import Collection, Iterator

from bonsai_nb.languages.outline.parts import INLINE, Part
from bonsai_nb.reducer.result import KeptPart
from bonsai_nb.reducer.search.drafts import replacement
from bonsai_nb.reducer.search.problem import Problem
from bonsai_nb.reducer.task import Task

_NAMED = ("function", "class", "test", "variable", "member", "alias", "dependency", "shortcut")
_MOST = 500


def kept_parts(problem: Problem, asked_for: Collection[str], is_exhausted: bool) -> list[KeptPart]:
    """Files, their statements and definitions, and the members of classes, at their original lines."""
    on_stack = {above for part in [*problem.stack, *problem.tests] for above in part.lineage()}
    in_slice = {above for part in problem.slice.parts for above in part.lineage()}
    outline, gone = problem.outline, problem.gone

    def reason(part: Part) -> str:
        users = (user for key in part.defines for user in outline.users.get(key, ()))
        user = next((u for u in users if gone.isdisjoint(u.lineage()) and u is not part), None)
        if part.path in asked_for:
            return "it was to be kept"
        if part in on_stack:
            return "the failure passes through it"
        if part in in_slice:
            return "the failure depends on it" if _ran(problem, part) else "a repair may run it"
        if part in problem.refused:
            return f"without it, {problem.refused[part]}"
        if user:
            return f"{problem.place_of(user)} names it"
        return "the run needs it" if is_exhausted else "it was not tried alone"

    found = []
    for path in problem.draft:
        file = outline.files[path]
        is_whole = path in asked_for or replacement(problem.draft[path])
        for part in [file] if is_whole else list(_units(file, gone)) or [file]:
            names = [c for c in part.children if c not in gone] if part.role == "import" else []
            why = reason(names[0] if names else part)
            found.append(KeptPart(path, outline.line(path, part.start), _title(problem, part), why))
    return found[:_MOST]


def _ran(problem: Problem, part: Part) -> bool:
    bodies = (child for child in part.children if child.role == "body")
    return not any(map(problem.trace.is_idle, [part, *bodies]))


def _units(holder: Part, gone: Collection[Part]) -> Iterator[Part]:
    for part in holder.children:
        if part not in gone and part.role not in INLINE:
            members = list(_units(part, gone)) if part.role == "class" else []
            yield from members or [part]


def _title(problem: Problem, part: Part) -> str:
    if part.role == "file":
        return "the file"
    if part.name and part.role in _NAMED:
        return f"{part.role} {part.name}"
    text = problem.outline.original[part.path].data[part.start : part.end]
    return text.partition(b"\n")[0].decode(errors="replace").strip()[:70]


def removed_parts(problem: Problem) -> dict[str, list[str]]:
    """For each file that was cut, what went that had a name. Files that went are under ""."""
    found = {"": [path for path in problem.outline.files if path not in problem.draft]}
    for path, parts in problem.draft.items():
        outermost = sorted(parts, key=lambda part: part.start)
        inner = (each for p in outermost for each in (p.children if p.role == "import" else [p]))
        found[path] = list(dict.fromkeys(p.name for p in inner if p.name and p.role in _NAMED))
    return {path: names for path, names in found.items() if names}


def in_cell(part: KeptPart, task: Task) -> KeptPart:
    """With a line of a notebook's script as a line of its cell."""
    reason = re.sub(
        rf"{re.escape(task.script)}:(\d+)",
        lambda n: f"cell {task.cell_at(int(n[1]))[0]}",
        part.reason,
    )
    if part.path != task.script:
        return part._replace(reason=reason)
    number, line = task.cell_at(part.line)
    return KeptPart(f"{task.notebook}, cell {number}", line, part.what, reason)
