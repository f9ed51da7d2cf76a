"""Makes the code that sets off the failure simpler, where that cannot hide its cause.

What is evaluated after the failure goes. So do a block's head that has nothing to do with its body,
and another library's method in a chain. Methods of `str` stay, as a cleaning step that does nothing
is a common bug. For an assertion any step may be the wrong one, so every link stays.
"""

import re
from collections.abc import Iterator

from bonsai_nb.languages import outline as outlines
from bonsai_nb.languages.outline.parts import ANYWHERE, FILE, INLINE, Key, Part
from bonsai_nb.languages.outline.shortcut import Shortcuts
from bonsai_nb.reducer.near_words import resembles
from bonsai_nb.reducer.oracle import is_check
from bonsai_nb.reducer.search.code import statement_at
from bonsai_nb.reducer.search.problem import Problem
from bonsai_nb.reducer.search.rounds import WIDTH, try_round
from bonsai_nb.reducer.search.schedule import Batch

_SIMPLE = ("variable", "statement", "output", "return")


def simplify(problem: Problem, budget: int, kept: list[str]) -> bool:
    """Says whether nothing is left to try."""
    outline = problem.outline
    cells = [path for path in problem.draft if path.endswith(outlines.CELLS)]
    paths = [part.path for part in problem.stack[-1:]] or cells
    if not paths or paths[0] in kept:
        return True
    file = outline.files[paths[0]]
    shortcuts = outlines.shortcuts(file, outline.original[file.path].data)
    if not shortcuts:
        return True
    before = problem.draft
    if problem.stack and (failing := statement_at(problem.stack[-1])).role in _SIMPLE:
        for operand in shortcuts.operands(failing):
            if problem.candidates < budget and _try(problem, [{operand: ""}], budget):
                break
    links = [] if is_check(problem.oracle.failure) else list(_links(problem, file, shortcuts))
    _try_together(problem, links, budget)
    blocks = (shortcuts.block(part) for part in _needless_heads(problem, file))
    _try_together(problem, [block for block in blocks if block], budget)
    _try_together(problem, list(_idle_assignments(problem, file, shortcuts)), budget)
    while problem.draft is not before and problem.candidates < budget:
        before = problem.draft
        _try_together(problem, list(_orphans(problem, file)), budget)
    # Shown text may be a cell's last value.
    if cells and not problem.reader.on_output and (borders := shortcuts.cell_borders(file)):
        if (
            len(re.findall(rb"# %% bonsai\n+[^#\n]", outline.file(problem.draft, file.path).data))
            > 1
        ):
            _try_together(problem, [borders], budget)
    return problem.candidates < budget


def _try(problem: Problem, batches: list[Batch], budget: int) -> bool:
    return try_round(problem, batches, budget, lambda batch, rejection: None)


def _try_together(problem: Problem, parts: list[Part], budget: int) -> None:
    """All at once, and failing that each by itself."""
    if not parts or problem.candidates >= budget:
        return
    if _try(problem, [dict.fromkeys(parts, "")], budget):
        return
    while parts and problem.candidates < budget:
        width = min(WIDTH, budget - problem.candidates)
        parts = [p for p in parts if p not in problem.refused and p not in problem.gone]
        if not _try(problem, [{part: ""} for part in parts[:width]], budget):
            parts = parts[width:]


def _statements(problem: Problem, file: Part) -> Iterator[Part]:
    inner = file.walk(problem.gone)
    return (part for part in inner if part.role in _SIMPLE and not problem.trace.is_idle(part))


def _links(problem: Problem, file: Part, shortcuts: Shortcuts) -> Iterator[Part]:
    outline = problem.outline
    data = outline.original[file.path].data
    told = {word.lower() for word in re.findall(r"'([^']+)'", problem.oracle.failure.message)}
    modules = {part.name for part in file.walk() if part.role == "alias"}
    cut = [span for part in problem.draft[file.path] for span in part.cuts]
    for statement in _statements(problem, file):
        for link in shortcuts.links(statement):
            words = re.findall(r"\w+", data[link.start : link.end].decode(errors="replace"))
            before = data[statement.start : link.start].decode(errors="replace")
            receiver = re.split(r"[^\w.]", before)[-1].partition(".")[0]
            is_own = any(p.role != "alias" for p in outline.definers.get((ANYWHERE, link.name), ()))
            if not (
                is_own
                or hasattr(str, link.name)
                or receiver in modules
                or any(resembles(word, told) for word in words)
                or any(start <= link.start < end for start, end in cut)
            ):
                yield link


def _needless_heads(problem: Problem, file: Part) -> Iterator[Part]:
    for part in file.walk(problem.gone):
        head = [part, *(p for c in part.children if c.role in INLINE for p in c.walk())]
        body = [p for c in part.children if c.role not in INLINE for p in c.walk(problem.gone)]
        if part.role not in ("condition", "statement") or not body:
            continue
        asked = {
            key for p in head for key in (*p.uses, *p.writes) if key[0] not in (ANYWHERE, FILE)
        }
        used = {key for p in body for key in (*p.uses, *p.writes, *p.defines)}
        decides = any(p.jumps or p.role == "branch" for p in body) or part not in _around(problem)
        is_fixed = all(_is_constant(problem, key) for key in asked)
        if part.role == "statement" or (is_fixed and asked.isdisjoint(used) and not decides):
            yield part


def _around(problem: Problem) -> set[Part]:
    return {above for part in problem.stack for above in part.lineage()}


def _is_constant(problem: Problem, key: Key) -> bool:
    definers = problem.outline.definers.get(key, ())
    writers = problem.outline.writers.get(key, ())
    if not definers:  # a parameter, or a loop's own variable
        return bool(writers)
    return len(definers) == 1 and not writers and not definers[0].uses and not definers[0].children


def _idle_assignments(problem: Problem, file: Part, shortcuts: Shortcuts) -> Iterator[Part]:
    for statement in _statements(problem, file):
        links = [part for part in problem.draft[file.path] if part.parent is statement]
        if links and shortcuts.is_idle_assignment(statement, links):
            yield statement


def _orphans(problem: Problem, file: Part) -> Iterator[Part]:
    """What only the text that was cut named."""
    outline = problem.outline
    text = outline.file(problem.draft, file.path).data
    for part in file.walk(problem.gone):
        if part.role in ("alias", "variable", "function", "class") and part not in _around(problem):
            name = re.compile(rb"(?<![\w.])%s\b" % re.escape(part.name.encode()))
            own = outline.original[file.path].data[part.start : part.end]
            is_alone = len(name.findall(text)) <= len(name.findall(own))
            is_named = any(key in outline.users for key in part.defines if key[0] != ANYWHERE)
            if is_alone and is_named and part not in problem.refused:
                yield part
