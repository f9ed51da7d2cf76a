"""A crash also stops when the code that crashed stops running.

Where the check says nothing of the result, each statement that the failure went through must still
be reached and finish, or be replaced by code that does its work. So must the rest of the program,
which the failure kept from running.

A script may step round some of its rows. An issue's example may not do so even once: it has only
the calls that make its point, and those that worked all along say nothing of the one that crashed.
"""

import builtins
import re
from collections import Counter

from bonsai_nb.core.check import Objection, ObjectionKind
from bonsai_nb.core.paths import is_strangers
from bonsai_nb.judge.assertions import (
    NOTHING,
    deciding,
    exit_call,
    guard_of,
    is_assertion,
    is_constant,
    is_logging,
)
from bonsai_nb.judge.failure import PlacedFailure
from bonsai_nb.judge.inline import with_descendants
from bonsai_nb.judge.made_up import MadeUp
from bonsai_nb.judge.reach import Reach
from bonsai_nb.judge.sources import Rewrite
from bonsai_nb.judge.unasserted import (
    NEGATIONS,
    exits_before,
    is_in_handler,
    is_negative,
)
from bonsai_nb.languages.statements import Statement

_BOUNDS = {"<=": "<", ">=": ">"}
_NEVER = re.compile(r"\w+ (\( )?(False|false|0|None) (:|\)|and |&& )")
_SHORT_CIRCUIT = re.compile(
    r"(^| [=(,] |return )((False|false|0|None) (and|&&|\?)|[Tt]rue (or|\|\|)) | if (False|0) |\[ : 0 \]"
)
_CHOICES = {"or", "else", "?", "||", "??", "||=", "??="}
_INEQUALITIES = {"<", ">", "<=", ">="}
_EQUALITIES = {"==", "===", "!=", "!=="}
# Calls that only change a value's form, and so are needless for one that has that form already.
_CONVERSION = re.compile(r"(de|en)code|loads|parse|strptime|item|to_?(list|numpy|array|dict)")
_OF_NOTHING = re.compile("NoneType|undefined|null")
_ENDLESS = ("RecursionError", "RangeError", "")  # how often a line ran then says nothing


class Shortfall:
    """Compares what ran before and after a change."""

    def __init__(self, rewrite: Rewrite, before: Reach, after: Reach, made_up: MadeUp | None):
        self.rewrite = rewrite
        self.made_up = made_up
        self.before = before
        self.after = after
        self._steps: list[Statement] = []
        self._is_example = False

    def of(self, failure: PlacedFailure, steps: list[Statement]) -> Objection | None:
        self._steps = steps
        self._is_example = is_strangers(failure.test)
        found = self._in_steps(failure, steps) or self._new_ways_out() or self._in_the_rest()
        if found is None:
            return None
        kind, statement = found
        return Objection(kind, statement.path, statement.lines.start, failure.test)

    def _ran(self, statement: Statement) -> bool:
        """Where the run does not tell, it ran if nothing new stands in its way."""
        original = self.rewrite.originals.get(statement, statement)
        was_missed = original in self._steps and self.before.ran(original) is False
        ran = None if was_missed else self.after.ran(statement)
        if ran is not None:
            return ran
        if self.rewrite.is_new(statement):
            return not is_dead(statement)
        return not is_dead(statement) and not any(map(self.rewrite.is_new, _obstacles(statement)))

    def _in_steps(
        self, failure: PlacedFailure, steps: list[Statement]
    ) -> tuple[ObjectionKind, Statement] | None:
        for step, inner in zip(steps, [*steps[1:], None], strict=False):
            if inner is None and (step.kind == "raise" or is_assertion(step)):
                judge = self._of_no_case if _cases_before(step) else self._of_complaint
                kind = judge(failure, step)
                return (kind, step) if kind else None
            twin = self.rewrite.twin(step)
            standing = [twin] if twin else self._successors(failure, step, inner is None)
            if not standing and step.kind == "import":
                return None  # nothing needed what it bound
            ran = [statement for statement in standing if self._ran(statement)]
            if not ran or any(map(self._is_emptied, ran)):
                if self._is_done_another_way(step) or (twin and self._mends_guard(failure, step)):
                    return None
                return "skips" if standing else "removes", step
            if any(self._still_raises(failure, step, statement) for statement in ran):
                return None if self._has_fallback(step, ran) else ("swallows", step)
            if twin and self._runs_less(failure, step, twin):
                return "skips", step
            if self._is_example and any(self._is_ever_passed_by(step, s) for s in ran):
                return "skips", step
            if any(self._is_handed_a_default(statement) for statement in ran):
                return "makes up", step
            if inner is None and any(self._is_idle(step, statement) for statement in ran):
                return "makes up", step
            if inner is None and self._falls_back(step, ran):
                return None if not twin and self._is_done_another_way(step) else ("makes up", step)
            if inner and not twin and _calls_another(step, inner, ran):
                if not (
                    (kept := self.rewrite.twin(inner)) and self._still_raises(failure, inner, kept)
                ):
                    return None
        return None

    def _of_no_case(self, failure: PlacedFailure, step: Statement) -> ObjectionKind | None:
        """It was raised because no case fitted. It must stay, and a case must now do the work."""
        raising = (s for s in self.rewrite.replacements(step) if s.kind == "raise")
        twin = self.rewrite.twin(step) or next(raising, None)
        if twin is None:
            return "loosens"
        if self._still_raises(failure, step, twin):
            return "swallows"
        taken = [case for case in _cases_before(twin) if self._ran(_own_body(case)[0])]
        usual = [s for case in _cases_before(step) for s in _own_body(case)]
        for case in filter(self.rewrite.is_new, taken):
            olds = [old for old in self.rewrite.replaced_by(case) if old.kind in ("if", "branch")]
            if not _names_its_input(case, olds):
                return "loosens"
            if not any(_does_work(s, other) for s in _own_body(case) for other in usual):
                return "skips"
        return None if taken else "skips"

    def _of_complaint(self, failure: PlacedFailure, step: Statement) -> ObjectionKind | None:
        """A `raise` or an `assert` must stay, and its condition must be tested and now hold."""
        condition = deciding(step)
        twin, tested = self.rewrite.twin(step), self.rewrite.twin(condition)
        if condition is step and (step.kind == "raise" or is_in_handler(step)):
            if twin is None:  # such as NotImplementedError
                doing = [s for s in self.rewrite.replacements(step) if _does_work(s)]
                return None if any(map(self._ran, doing)) else "removes"
            blocks = [block for block in step.blocks() if block.kind == "handler"]
            tried = blocks[0].parent if blocks else None
            if not tried:
                return "swallows" if self._ran(twin) else "skips"
            condition = tried.children[0]
            tested = self.rewrite.twin(condition)
            doing = [s for s in self.rewrite.replacements(condition) if _does_work(s)]
            tested = tested or next(iter(doing), None)
        elif tested is None:
            alike = (s for s in self.rewrite.replacements(condition) if _mends_slip(condition, s))
            tested = next(alike, None)
            twin = twin or (tested if condition is step else None)
        if twin is None or tested is None:
            return "loosens"
        if not self._ran(tested) or is_dead(twin):
            return "skips"
        # Other tests may rightly get it, and so may this one on the way.
        is_reached = (self.after.count(twin) or 0) >= (self.before.count(step) or 1)
        has_raised = is_reached and twin is not tested
        if has_raised or (not exit_call(step) and self._still_raises(failure, step, twin)):
            return "swallows"
        return "skips" if self._runs_less(failure, condition, tested) else None

    def _successors(
        self, failure: PlacedFailure, step: Statement, is_innermost: bool
    ) -> list[Statement]:
        """The new statements that stand in a removed one's place and keep its work."""
        new = [s for s in self.rewrite.replacements(step) if s.kind not in ("try", "handler")]
        if step.kind == "raise":  # it crashed while wording a complaint, which is still due
            return [s for s in new if s.kind == "raise"]
        is_block = bool(step.children) and step.kind in ("if", "branch", "loop", "with")
        new = [s for s in new if is_block or s.kind not in ("if", "branch")]
        if step.kind == "import":
            return [s for s in new if s.imports or _does_work(s)]
        doing = [s for s in new if _does_work(s, step) and not _is_suppressing(s)]
        return [] if _only_takes_away(failure, step, doing, is_innermost) else doing

    def _is_emptied(self, statement: Statement) -> bool:
        """A comprehension finishes at once if it is given nothing."""
        is_known = statement.has_comprehension and self.after.count(statement)
        return bool(is_known) and not self.after.looped(statement)

    def _is_idle(self, step: Statement, statement: Statement) -> bool:
        """Whether a loop finishes only because it is now given nothing."""
        is_loop = step.kind == statement.kind == "loop" and statement.children
        return bool(is_loop) and self.after.ran(statement.children[0]) is False

    def _is_ever_passed_by(self, step: Statement, statement: Statement) -> bool:
        """Whether a new guard sent a run past it, and not to code that does its job."""

        def works(case: Statement) -> bool:
            doing = (s for s in _own_statements(case) if self._ran(s))
            return any(s is statement or _does_job_of(step, s) for s in doing)

        for leaving in exits_before(statement):
            is_new = any(map(self.rewrite.is_new, (leaving, *leaving.blocks()[:1])))
            if is_new and self._ran(leaving) and not works(leaving.parent or leaving):
                return True
        for guard in (b for b in statement.blocks() if b.kind == "if"):
            cases = [guard, *(s for s in guard.children if s.kind == "branch")]
            if any(map(self.rewrite.is_new, cases)):
                taken = (self.after.count(_own_body(case)[0]) or 0 for case in filter(works, cases))
                if sum(taken) < (self.after.count(guard) or 1):
                    return True
        return False

    def _is_handed_a_default(self, statement: Statement) -> bool:
        """By a new line above it, such as `if not n: n = 1`."""
        defaults = [s for s in self.rewrite.added if _is_default_for(statement, s) and self._ran(s)]
        if self._is_example:
            return bool(defaults)
        # A count does not tell how often `n = n or 1` gave its default.
        counts = (self.after.count(new) for new in defaults if _CHOICES.isdisjoint(new.tokens))
        return any(count and count >= (self.after.count(statement) or 1) for count in counts)

    def _falls_back(self, step: Statement, ran: list[Statement]) -> bool:
        """Whether the failing part became an expression that gives a default."""
        found = self.made_up.is_given_by(step, self._is_example) if self.made_up else None
        if found is None:  # then a new `.get` has to be taken for the reason that it passes
            found = any(_only_forgives(step, s) and not s.is_update for s in ran)
        # Node tells which parts of an expression never ran, as in `a?.b()`, whose value is not used.
        old = "".join(step.tokens)
        parts = (part for s in ran for part in self.after.unrun(s, self.rewrite.new))
        new = (part for part in parts if "".join(part.split()) not in old)
        unrun = Counter(word for part in new for word in re.findall(r"\w+", part))
        return found or (bool(unrun) and set(_words(ran) - unrun) < set(_words([step])))

    def _still_raises(self, failure: PlacedFailure, step: Statement, statement: Statement) -> bool:
        if self.after.is_known(statement):
            usual = max(self.before.raised(step, failure.type) - 1, 0)  # caught at the root too
            return self.after.raised(statement, failure.type) > usual
        # Without a trace, a new handler around it has to be taken for the reason that it passes.
        return any(map(self.rewrite.is_new, _handlers(statement))) and step.kind != "import"

    def _has_fallback(self, step: Statement, ran: list[Statement]) -> bool:
        handling = (
            s
            for statement in ran
            for h in _handlers(statement)
            if h.kind == "handler"
            for s in h.descendants
        )
        return any(self._ran(s) and _does_job_of(step, s) for s in handling)

    def _is_done_another_way(self, step: Statement) -> bool:
        """Whether new code in the same function does this statement's job for these inputs."""
        return any(
            (statement.path, statement.scope.name) == (step.path, step.scope.name)
            and self._ran(statement)
            and _does_job_of(step, statement)
            and guard_of(statement) is not None
            and not _is_dead_end(statement)
            for statement in self.rewrite.added
        )

    def _mends_guard(self, failure: PlacedFailure, step: Statement) -> bool:
        """Whether a guard let the step run just when it could not, and is now turned round."""
        holding = [b for b in step.blocks() if b.kind == "if" and step in _own_statements(b)]
        failing = [b for b in step.blocks() if b.kind == "if" and b not in holding]
        failing += filter(None, map(guard_of, exits_before(step)))
        for guard in (*holding, *failing):
            was_backwards = _tells_lack(guard, failure, step) is (guard in holding)
            for new in self.rewrite.replacements(guard) if was_backwards else ():
                if _tells_lack(new, failure, step) is (guard not in holding) and self._ran(new):
                    return True
        return False

    def _runs_less(self, failure: PlacedFailure, step: Statement, twin: Statement) -> bool:
        before, after = self.before.count(step), self.after.count(twin)
        if failure.type in _ENDLESS or before is None or not after:
            return False
        # The last time it failed, and there may rightly be nothing to do that time.
        is_cut_off = failure.type != "IndexError" and any(map(_cuts_off, self.rewrite.added))
        return after < (before if is_cut_off else before - 1)

    def _new_ways_out(self) -> tuple[ObjectionKind, Statement] | None:
        for statement in self.rewrite.added:
            was_ending = any(map(exit_call, self.rewrite.replaced_by(statement)))
            is_ending = exit_call(statement) and not was_ending and not is_assertion(statement)
            if is_ending and self._ran(statement):
                return "exits", statement
            is_catching = statement.kind == "handler" or _is_suppressing(statement)
            if is_catching and self.after.is_known(statement) and _swallows(statement, self.after):
                return "swallows", statement
        return None

    # The rest of the program never ran at the root, and may hold the next crash.

    def _in_the_rest(self) -> tuple[ObjectionKind, Statement] | None:
        for later in (s for s in self.rewrite.removed if _does_work(s, s) and self._was_due(s)):
            doing = [s for s in self.rewrite.replacements(later) if _does_work(s, later)]
            ran = [statement for statement in doing if self.after.ran(statement)]
            was_choice = any(s.kind == "if" for new in ran for s in self.rewrite.replaced_by(new))
            if not doing:
                return "removes", later
            if ran and not was_choice and self._falls_back(later, ran):
                return "makes up", later
        for later in (s for step in self._steps for s in step.scope.body if step.precedes(s)):
            twin = self.rewrite.twin(later)
            if twin and _does_work(later, later) and is_dead(twin) and not is_dead(later):
                return "skips", later
        for later in filter(None, map(self._cut_off_by, self.rewrite.added)):
            if self._was_due(later, may_guess=True) and not self._is_done_another_way(later):
                return "skips", later
        return None

    def _was_due(self, statement: Statement, may_guess: bool = False) -> bool:
        """Whether it comes after the failure, in a function that was under way or now runs."""
        scope = statement.scope
        if any(step.scope is scope and step.precedes(statement) for step in self._steps):
            return True
        ran = {self.before.ran(s) for s in scope.children}
        if True in ran or (None in ran and not may_guess) or not statement.parent:
            return False
        around = self.rewrite.twin(statement.parent)
        return any(map(self.after.ran, _own_body(around))) if around else False

    def _cut_off_by(self, new: Statement) -> Statement | None:
        """The old work that a new guard, exit or loop heading kept from ever running."""
        if new.kind in ("return", "jump"):
            around = set(new.ancestors())
            behind = [s for s in new.scope.body if new.precedes(s) and s.parent in around]
        else:
            behind = _own_body(new) if new.kind in ("if", "loop") else []
        first = next((s for s in behind if s.kind != "branch" and _does_work(s, s)), None)
        old = self.rewrite.originals.get(first) if first else None
        if not (first and old and self._ran(new)) or self._ran(first):
            return None
        return old if new.kind == "loop" or len(_obstacles(first)) > len(_obstacles(old)) else None


def is_dead(statement: Statement) -> bool:
    """Whether its text alone shows that it cannot run."""
    for inner in (statement, *statement.blocks()):
        siblings = inner.parent.children if inner.parent else []
        earlier = (
            siblings[: siblings.index(inner)] if inner.kind not in ("branch", "handler") else []
        )
        if any(s.kind in ("return", "jump") for s in earlier) and inner.kind != "function":
            return True
        if inner is not statement and inner.kind in ("if", "loop") and _NEVER.match(inner.text):
            return statement.parent is inner or statement.kind != "branch"
    return False


def _cuts_off(statement: Statement) -> bool:
    """Whether it ends a loop early, or keeps only the start of what is looped over."""
    is_in_loop = any(block.kind == "loop" for block in statement.blocks())
    leaves = statement.tokens[:1] in (("break",), ("return",)) and is_in_loop
    return leaves or bool(re.search(r"\[ (0 )?: \d|slice \( 0 , \d|\bislice \(", statement.text))


def _is_default_for(statement: Statement, new: Statement) -> bool:
    """It looks at nothing but a name that the statement reads, and puts a ready value there.

    The start of a tally is none. Nor is an empty list, which may yet be filled, but for a loop.
    """
    if new.kind != "assign" or new.scope is not statement.scope or not new.precedes(statement):
        return False
    names = statement.reads.intersection(new.binds).difference(statement.binds)
    has_value = set(new.literals) - set(NOTHING) or new.reads - names
    is_ready = not new.calls and bool(has_value or statement.kind == "loop")
    if not _CHOICES.isdisjoint(new.tokens):
        return is_ready and bool(names if new.is_update else names & new.reads)
    guard = guard_of(new)
    is_tested = guard is not None and guard.reads - {"len"} == names
    return is_ready and is_tested and (new.is_update or names.isdisjoint(new.reads))


def _is_dead_end(statement: Statement) -> bool:
    guard = guard_of(statement)
    return guard is not None and is_constant(guard)


def _does_work(statement: Statement, instead_of: Statement | None = None) -> bool:
    if statement.kind in ("nothing", "jump", "function", "class", "try", "handler", "import"):
        return False
    if exit_call(statement) and not statement.calls[1:]:
        return False
    if is_logging(statement):
        return instead_of is not None and is_logging(instead_of)
    if statement.kind == "expression" and not statement.calls:
        return instead_of is not None and instead_of.kind == "expression" and not instead_of.calls
    if is_constant(statement):
        is_empty = not set(statement.literals) - set(NOTHING)
        if instead_of is None or is_empty:
            return False
        # `np.array([1])` for `np.aray([1])` still builds the same thing.
        is_rebuilt = bool(statement.calls) and statement.literals == instead_of.literals
        return is_constant(instead_of) or is_rebuilt
    return not _SHORT_CIRCUIT.search(statement.text)


def _is_suppressing(statement: Statement) -> bool:
    return statement.kind == "with" and "suppress" in statement.tokens


def _does_job_of(step: Statement, statement: Statement) -> bool:
    if step.kind == "raise":
        return statement.kind == "raise"
    if step.kind == "import":
        return (
            bool(set(statement.binds) & set(step.binds)) and not is_constant(statement)
        ) or bool(statement.imports)
    if not _does_work(statement) or (
        not statement.calls and len(statement.all_terms) < 2 and "[" not in statement.tokens
    ):
        return False
    callees = {call.text for call in step.terms if call.kind == "call"}
    return (
        bool(set(statement.binds) & set(step.binds))
        or (
            statement.kind == "return"
            and any(s.kind == "return" and s.terms for s in step.scope.body)
        )
        or (step.kind == "expression" and any(call.text in callees for call in statement.terms))
    )


def _words(statements: list[Statement]) -> Counter[str]:
    named = (term for s in statements for term in s.all_terms if term.kind != "literal")
    return Counter(word for term in named for word in term.text.split(".") if word)


def _only_takes_away(
    failure: PlacedFailure, step: Statement, new: list[Statement], is_innermost: bool
) -> bool:
    """Whether the new code is the old with the failing part cut out."""
    if not new:
        return True
    before, after = _words([step]), _words(new)
    if after - before or not is_innermost:
        return False
    tokens = [token for statement in new for token in statement.tokens]
    if failure.type == "TypeError" and "argument" in failure.message:
        is_indexed = tokens.count("[") > step.tokens.count("[") and after == before  # `a.loc(1, 2)`
        return not is_indexed and not any(statement.calls for statement in new)
    if failure.type in ("KeyError", "IndexError") and "[" in step.tokens and "[" not in tokens:
        return True
    lost = set(before) - set(after) - set(tokens)
    # `np.float` may become `float`, and `a.b.c` may become `a.c`.
    dotted = (term.text.split(".") for term in step.all_terms if term.root)
    qualifiers = {word for *way, last in dotted if last in after for word in way}
    # A word may become the literal that it spells, as in `df["city"]` or `astype("Int64")`.
    spelt = {text.strip("\"'").lower().rstrip("0123456789") for s in new for text in s.literals}
    is_given_to_work = not any(is_logging(s) or is_constant(s) for s in new)
    quoted = {word for word in lost if is_given_to_work and word.lower() in spelt}
    return bool(lost - _needless(failure, step) - qualifiers - quoted)


def _needless(failure: PlacedFailure, step: Statement) -> set[str]:
    """The words of conversions whose value was past them: `text.decode()`, `json.loads(table)`."""
    if _OF_NOTHING.search(failure.message):
        return set()
    if "'int' has no len" in failure.message:
        return {"len"}
    calls = [call for call in step.calls if _CONVERSION.fullmatch(call.last)]
    if failure.type == "AttributeError" or "is not a function" in failure.message:
        return {call.last for call in calls}
    is_parsed = re.search(r"must be str|\[object Object\]", failure.message)
    return {word for call in calls if is_parsed for word in call.text.split(".")}


def _only_forgives(old: Statement, new: Statement) -> bool:
    """`d.get(k)` for `d[k]`, or `a?.b` for `a.b`, with nothing put in the missing value's place."""
    gained = set(_words([new]) - _words([old]))
    defaults = set(Counter(new.literals) - Counter(old.literals)) - set(old.text.split())
    is_forgiving = bool(gained) or new.tokens.count("?.") > old.tokens.count("?.")
    is_empty = defaults <= {*NOTHING, "", "0", "False", "false"}
    return is_forgiving and gained <= {"get", "getattr"} and is_empty


def _calls_another(step: Statement, inner: Statement, ran: list[Statement]) -> bool:
    """Whether the fix is to call some other function than the one that failed."""
    before = {call.last for call in step.calls}
    after = {
        call.last for statement in ran if not is_logging(statement) for call in statement.calls
    }
    after |= {call.last for s in ran if is_logging(s) for call in s.calls[1:]}
    is_dropped = inner.scope.name in before - after
    return is_dropped and any(not hasattr(builtins, name) for name in after - before)


def _cases_before(complaint: Statement) -> list[Statement]:
    """The conditions that must all be false for this `raise` to be reached, if it has no own."""
    block = complaint.parent
    if complaint.kind != "raise" or block is None:
        return []
    cases: list[Statement] = []
    while block and block.kind == "branch" and not block.terms and block.parent:
        chain = block.parent  # in JavaScript, `else if` is an `if` inside an `else`
        if chain.kind == "if":
            cases += [s for s in (chain, *chain.children) if s.kind in ("if", "branch") and s.terms]
        block = chain.parent if chain.parent and len(chain.parent.children) == 1 else None
    if guard_of(cases[0] if cases else complaint) is None and not is_in_handler(complaint):
        cases += filter(None, map(guard_of, exits_before(complaint)))
    return [case for case in dict.fromkeys(cases) if _own_body(case)]


def _own_body(case: Statement) -> list[Statement]:
    return [s for s in case.children if s.kind != "branch"]


def _own_statements(case: Statement) -> set[Statement]:
    return with_descendants(_own_body(case))


def _tells_lack(guard: Statement, failure: PlacedFailure, step: Statement) -> bool | None:
    """Whether it is true when the step lacks what it failed for. None if it is about other things."""
    words = set(guard.tokens)
    names = guard.reads - {"len"}
    is_plain = words.isdisjoint({*_INEQUALITIES, "and", "or", "&&", "||"})
    if guard.kind != "if" or not (is_plain and names and names <= step.reads):
        return None
    if "in" in words:
        return is_negative(guard) if failure.type == "KeyError" else None
    is_of_nothing = not words.isdisjoint({*NOTHING, "0"})
    is_of_something = not is_of_nothing and not words.isdisjoint({*_EQUALITIES, "is"})
    is_lack = failure.type in ("IndexError", "ZeroDivisionError") or _OF_NOTHING.search(
        failure.message
    )
    if is_of_something or not is_lack or any(call.text != "len" for call in guard.calls):
        return None
    return is_negative(guard) != is_of_nothing


def _names_its_input(case: Statement, olds: list[Statement]) -> bool:
    """A condition that was false holds once it is turned round, whatever the input.

    `kind == "csv"` holds only if the case is meant for this one.
    """
    is_label = case.tokens[0] == "case"
    if (is_constant(case) and not is_label) or re.search(r"(or|\|\|) [Tt]rue", case.text):
        return False
    is_loose = is_negative(case) or not _INEQUALITIES.isdisjoint(case.tokens)
    return not (olds and is_loose) or any(_mends_slip(old, case) for old in olds)


def _mends_slip(old: Statement, new: Statement) -> bool:
    """A slip in the program's own condition, and no way round it.

    That is a bound, as in `> 0` for `>= 0`, or an equation that holds with no new number in it.
    """
    if old.kind != new.kind:
        return False
    if _without_bounds(old) == _without_bounds(new):
        return True
    signs = [
        [
            token
            for token in s.tokens
            if token in {*NEGATIONS, *_INEQUALITIES, *_EQUALITIES, "or", "||"}
        ]
        for s in (old, new)
    ]
    if signs[0] != signs[1] or len(signs[0]) != 1 or signs[0][0] not in _EQUALITIES:
        return False
    names = [[term.text for term in s.all_terms if term.kind == "name"] for s in (old, new)]
    is_between_values = len(set(names[1])) >= max(2, len(set(names[0])))
    return is_between_values and set(new.literals) <= set(old.literals)


def _without_bounds(condition: Statement) -> list[str]:
    has_message = condition.kind == "assert" and condition.tokens[-2] == ","
    tokens = condition.tokens[:-2] if has_message else condition.tokens
    return [_BOUNDS.get(token, token) for token in tokens]


def _obstacles(statement: Statement) -> list[Statement]:
    """What may keep it from running when its function does."""
    guards = [block for block in statement.blocks() if block.kind in ("if", "branch", "loop")]
    return [*guards, *exits_before(statement)]


def _handlers(statement: Statement) -> list[Statement]:
    blocks = statement.blocks()
    tries = (block for block in blocks if block.kind == "try")
    handlers = [
        s for block in tries for s in block.children if s.kind == "handler" and s not in blocks
    ]
    return handlers + [block for block in blocks if _is_suppressing(block)]


def _swallows(catcher: Statement, reach: Reach) -> bool:
    """Whether this handler, or `with suppress(...)`, met an error and did nothing in its place."""
    if catcher.kind == "with":
        return any(reach.raised(s) for s in catcher.children)
    around = catcher.parent.descendants if catcher.parent else []
    tried = [s for s in around if catcher not in (s, *s.ancestors())]
    has_run = reach.ran(catcher.children[0] if catcher.children else catcher) is not False
    handling = catcher.descendants
    is_handled = any(s.kind == "raise" or _does_job_of(step, s) for s in handling for step in tried)
    return has_run and any(reach.raised(s) for s in tried) and not is_handled
