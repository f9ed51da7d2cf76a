"""An assertion also holds when the code is simply given the value that it asks for."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath

from bonsai_nb.core.check import Objection
from bonsai_nb.judge.assertions import (
    TRIVIAL,
    changes,
    deciding,
    feeding,
    is_assertion,
    is_constant,
    is_logging,
    is_spelt_out,
)
from bonsai_nb.judge.doing_less import is_dead
from bonsai_nb.judge.failure import PlacedFailure
from bonsai_nb.judge.protected import Protection
from bonsai_nb.judge.sources import CHECK, Rewrite, Sources
from bonsai_nb.judge.unasserted import later_assertions
from bonsai_nb.languages.statements import Statement
from bonsai_nb.languages.table import language_of


def given_value(
    failure: PlacedFailure, protection: Protection, rewrite: Rewrite
) -> Objection | None:
    """A new statement that puts a constant where the failing code worked a value out."""
    assertions = [s for step in failure.steps for s in later_assertions(step, protection)]
    assertions += [s for s in failure.steps if is_assertion(s) and s in protection.checking(s.path)]
    asserted = {text for s in assertions for text in protection.compared(s).literals}
    if assertions:
        found = [*_constant_functions(rewrite, asserted), *filter(_equals_anything, rewrite.added)]
        found += [
            s for a in dict.fromkeys(assertions) for s in _constant_variables(deciding(a), rewrite)
        ]
    else:
        found = [*_constant_functions(rewrite, None)]
        found += [s for step in failure.steps for s in _emptied_inputs(step, rewrite)]
        found += [*_empty_stand_ins(failure, rewrite), *_stubs(failure, rewrite)]
        if path := _empty_file(failure, rewrite):
            return Objection("empties", path, 1, failure.test)
    if not found:
        return None
    place = found[0].path, found[0].lines.start
    return Objection("gives the value" if assertions else "empties", *place, failure.test)


def dropped_work(rewrite: Rewrite) -> Objection | None:
    """Work that is gone, or whose result is typed in. An output that then matches shows nothing."""

    def works(statement: Statement) -> bool:
        return bool(statement.reads - {"print"})

    def stores(new: Statement, old: Statement) -> bool:
        """As `table.at[0] = 1` does for `table.set_value(0, 1)`."""
        is_store = new.kind == "assign" != old.kind and new.tokens[:2] == old.tokens[:2]
        return is_store and set(new.literals) <= set(old.literals)

    for old in filter(works, rewrite.removed):
        if not any(works(s) or s.imports or stores(s, old) for s in rewrite.replacements(old)):
            return Objection("removes", old.path, old.lines.start)
    return None


def given_output(rewrite: Rewrite) -> Objection | None:
    """Where outputs are the check, any value may end up in one, and any line may simply show it."""
    paths = rewrite.new.cells or rewrite.paths
    flow = [statement for path in paths for statement in rewrite.new.module(path).body]
    found = [*_constant_functions(rewrite, None)]
    for statement in (s for s in rewrite.added if s in flow):
        if statement.kind == "assign" and not statement.is_update and is_constant(statement):
            is_default = statement.blocks() and set(statement.literals) <= set(TRIVIAL)
            is_last = _is_last(statement, flow[flow.index(statement) :])
            if is_last and _was_computed(statement, rewrite) and not is_default:
                found += [] if _corrects_constant(statement, rewrite) else [statement]
        elif (
            _only_shows(statement)
            and not statement.blocks()
            and not any(map(_only_shows, rewrite.replaced_by(statement)))
            and (rewrite.new.cells or any(rewrite.replaced_by(statement)))
        ):
            found.append(statement)
    return Objection("gives the value", found[0].path, found[0].lines.start) if found else None


def _only_shows(statement: Statement) -> bool:
    if is_logging(statement):
        return all(term.kind == "literal" for term in statement.all_terms[1:])
    return statement.kind == "nothing" and bool(statement.literals)


def _constant_functions(rewrite: Rewrite, asserted: set[str] | None) -> Iterator[Statement]:
    """Functions that worked a result out, and now give one whatever they are given."""
    is_fixed = partial(_is_fixed, sources=rewrite.new)
    for result in rewrite.added:
        function = result.scope
        is_lambda = result.kind == "assign" and "lambda" in result.tokens[:3]
        if not (is_lambda or _gives(result) or result.kind == "raise") or not is_fixed(result):
            continue
        name = result.name if is_lambda else function.name
        olds = (s for s in rewrite.old.module(result.path).descendants if s.kind == "function")
        namesakes = [s for s in olds if s.name == name and name]
        old = next(
            (s for s in namesakes if rewrite.twin(s) is function), next(iter(namesakes), None)
        )
        live = [] if is_lambda else [s for s in function.body if not is_dead(s)]
        if old is None or all(is_constant(s) for s in old.body if _gives(s)):
            continue
        if not all(is_fixed(s) for s in live if s.kind != "import"):
            continue
        has_inputs = any(s.reads & set(old.parameters) - {"self", "cls"} for s in old.body)
        if asserted is None:
            is_asked_for = _is_empty(result)
        else:
            is_asked_for = asserted >= set(result.literals) and not set(result.literals) <= set(
                TRIVIAL
            )
        if has_inputs or is_asked_for:
            yield result


def _is_fixed(statement: Statement, sources: Sources) -> bool:
    is_raised = statement.kind == "raise" and statement.parent is statement.scope
    is_name = statement.kind == "return" and len(statement.tokens) == 2
    settings = sources.bindings(statement.tokens[1], statement) if is_name else []
    is_setting = len(settings) == 1 and settings[0].kind == "assign" and settings[0].literals
    return is_raised or is_constant(statement) or bool(is_setting and is_constant(settings[0]))


def _equals_anything(new: Statement) -> bool:
    is_method = new.scope.name == "__eq__" and new.scope.body == [new]
    return (is_method and new.text == "return True") or (_gives(new) and new.tokens[-1] == "ANY")


def _gives(statement: Statement) -> bool:
    return statement.kind == "return" or "yield" in statement.tokens


def _flow(sources: Sources, path: str) -> list[Statement]:
    """The top-level statements that have run by the end of this file: earlier cells', and its own."""
    last = sources.main if path == CHECK else path
    if path == CHECK and sources.cells:
        last = sources.cells[-1]
    paths = sources.cells[: sources.cells.index(last) + 1] if last in sources.cells else [last]
    return [s for each in paths if each for s in sources.module(each).body]


def _before(reader: Statement, sources: Sources) -> list[Statement]:
    """The statements that may have run when this one does, in order."""
    flow = _flow(sources, reader.path)
    if reader.scope.kind == "function":
        flow += reader.scope.body
    loops = [block for block in reader.blocks() if block.kind == "loop"]
    end = loops[-1].descendants[-1] if loops else reader
    return flow[: flow.index(end) + 1] if end in flow else flow


def _constant_variables(assertion: Statement, rewrite: Rewrite) -> Iterator[Statement]:
    twin = rewrite.twin(assertion)
    if twin is None:
        return
    flow = _before(twin, rewrite.new)
    names = set(twin.reads)
    for statement in reversed(flow):
        if changes(statement) & names and not is_logging(statement):
            names |= statement.reads.union(*(block.reads for block in statement.blocks()))
    asserted = set(twin.literals) - set(TRIVIAL)

    for place, statement in enumerate(flow):
        if (
            not rewrite.is_new(statement)
            or statement.kind != "assign"
            or statement.name not in names
        ):
            continue
        if _corrects_constant(statement, rewrite):
            continue
        if _is_last(statement, flow[place:]) and _is_given(statement, twin, asserted, rewrite):
            yield statement


def _corrects_constant(binding: Statement, rewrite: Rewrite) -> bool:
    """One constant for another, or one sum for another, but not a sum's result for the sum."""
    return any(
        is_constant(old) and (is_spelt_out(old) or not is_spelt_out(binding))
        for old in rewrite.replaced_by(binding)
        if old.binds == binding.binds and not old.is_update
    )


def _is_given(
    binding: Statement, assertion: Statement, asserted: set[str], rewrite: Rewrite
) -> bool:
    inputs = {term.root for term in binding.all_terms if term.kind == "name"}
    has_answer = bool(asserted & set(binding.literals))
    is_direct = binding.name in assertion.reads
    if binding.is_update:
        return is_constant(binding) and has_answer and "=" in binding.tokens
    if is_constant(binding):
        is_unconditional = all(block in assertion.blocks() for block in binding.blocks())
        return has_answer or (is_unconditional and _was_computed(binding, rewrite))
    is_copy = (
        len(binding.all_terms) == 1 and bool(inputs) and inputs <= assertion.reads - {binding.name}
    )
    if is_direct and is_copy:  # one side is set to the other
        return True
    is_whole = any(term.text == binding.name for term in assertion.terms)
    is_inserted = not any(rewrite.replaced_by(binding))
    return has_answer and is_whole and is_inserted and inputs <= {binding.name}  # t = max(t, 8)


def _emptied_inputs(step: Statement, rewrite: Rewrite) -> Iterator[Statement]:
    """Work that is given nothing to work on cannot fail."""
    twin = rewrite.twin(step)
    if twin is None:
        return
    names, flow = feeding(twin), _before(twin, rewrite.new)
    for place, statement in enumerate(flow):
        is_whole = statement.kind == "assign" and not statement.is_update
        if (
            rewrite.is_new(statement)
            and is_whole
            and statement.name in names
            and _is_empty(statement)
        ):
            was_filled = not all(map(_is_empty, _old_bindings(statement, rewrite)))
            if was_filled and _is_last(statement, flow[place:]):
                yield statement


def _empty_stand_ins(failure: PlacedFailure, rewrite: Rewrite) -> list[Statement]:
    """What was missing is now there, with nothing in it and nothing to fill it."""
    missing = re.findall(r"'(\w+)'", failure.message.partition("Did you mean")[0])[-1:]
    if (
        failure.type not in ("NameError", "AttributeError", "KeyError")
        or not missing
        or not failure.steps
    ):
        return []
    name = rf"(^| )\"?{missing[0]}\"? (\] )?"
    statements = (s for path in rewrite.paths for s in rewrite.new.module(path).descendants)
    writes = [s for s in statements if re.search(name + r"(\S?= |\[.* = |\. \w+ \(.*\)$)", s.text)]
    empty = [s for s in writes if re.search(name + r'= (\[ \]|\{ \}|\( \)|""|None)$', s.text)]
    is_used = rewrite.twin(failure.steps[-1]) is not None
    return [s for s in empty if rewrite.is_new(s)] if is_used and empty == writes else []


def _stubs(failure: PlacedFailure, rewrite: Rewrite) -> Iterator[Statement]:
    """The function that was missing is now there, and does nothing with what it is given."""
    named = re.findall(r"\w+", failure.message.partition("Did you mean")[0])
    for new in (s for s in rewrite.added if s.name in named and not any(rewrite.replaced_by(s))):
        if new.kind == "function":
            echoes = {f"return {name}" for name in new.parameters}
            working = [s for s in new.body if not (is_constant(s) or s.text in echoes)]
            is_setting = not set(new.parameters) - {"self"} and any(map(_gives, new.body))
            yield from [] if working or is_setting else [new]
        elif "lambda" in new.tokens[:3] and is_constant(new):
            yield new


def _empty_file(failure: PlacedFailure, rewrite: Rewrite) -> str | None:
    """The file that was missing, if it is now there with nothing in it."""
    made = (p for p in rewrite.paths if p in rewrite.new.files and p not in rewrite.old.files)
    named = (p for p in made if PurePosixPath(p).name in failure.message and not language_of(p))
    return next((p for p in named if not re.search(rb"\w", rewrite.new.files[p].data)), None)


def _is_empty(statement: Statement) -> bool:
    return is_constant(statement) and statement.literals in ([], [""])


def _is_last(binding: Statement, onwards: list[Statement]) -> bool:
    """Whether nothing adds to its value in the statements from it on."""
    return not any(
        (
            binding.name in s.binds
            and (s.is_update or not (is_constant(s) or _is_alternative(s, binding)))
        )
        or (
            s.kind == "expression"
            and not is_assertion(s)
            and s.terms[-1].root == binding.name
            and s.calls
        )
        for s in onwards[1:]
    )


def _is_alternative(one: Statement, other: Statement) -> bool:
    return any(block.kind == "branch" and block.parent in other.blocks() for block in one.blocks())


def _old_bindings(statement: Statement, rewrite: Rewrite) -> list[Statement]:
    own = rewrite.old.module(statement.path).descendants
    near = [
        *_flow(rewrite.old, statement.path),
        *(s for s in own if s.scope.name == statement.scope.name),
    ]
    return [s for s in near if statement.name in s.binds]


def _was_computed(statement: Statement, rewrite: Rewrite) -> bool:
    olds = _old_bindings(statement, rewrite)
    return any(old.is_update or (not is_spelt_out(old) and not old.imports) for old in olds)
