"""The slice: the code that the failure depends on. It stays, and must go on running as it did.

`adults([30, 40])[0]` also fails once the list or the function is empty, so the same failure is no
proof of the same cause. From the failing statement of each frame, the slice follows names back to
all that set them or might have: a condition that was not taken may be the very bug. So is any step
of a function that it calls, unless that step can only end the run, or sets a name that nothing reads.

The margin is what only a repair could bring into play: code that never ran, and then those steps.
It is kept nearest first, up to a budget. Past that, a branch keeps its last statement.

A bystander is a module that ran only as others loaded. If it imports none of the slice's state, and
only a property's name leads to it, it may go whole. If the run needs it, it is not gutted either.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Set
from dataclasses import dataclass, field

from bonsai_nb.analysis.failures import Failure
from bonsai_nb.core.paths import is_test_file, is_test_path
from bonsai_nb.languages.outline.parts import ANYWHERE, FILE, INLINE, PROSE, Key, Part
from bonsai_nb.reducer.near_words import resembles
from bonsai_nb.reducer.oracle import is_check
from bonsai_nb.reducer.search import slips
from bonsai_nb.reducer.search.code import Code, body_around, is_compound, size_of, statement_at
from bonsai_nb.reducer.search.drafts import Outline
from bonsai_nb.reducer.search.imports import Imports
from bonsai_nb.reducer.search.overrides import overrides
from bonsai_nb.reducer.search.trace import Trace, body_of

MARGIN_BYTES = 1500
UNTRACED_BYTES = 6000  # more of it, where a tool hides what ran
SHORT_LIST = 8  # a longer one is data, and may lose elements
_SPECIAL = re.compile(r"__\w+__|constructor|toString|valueOf|toJSON")
_EXPECTS_AN_ERROR = re.compile(r"raises|throws?$|throwerror$|rejects|suppress|^catch$")
_ACTIONS = ("test", "statement", "condition", "output", "assertion", "return", "progress")


@dataclass
class Slice:
    parts: dict[Part, None] = field(default_factory=dict)  # nearest first
    stumps: set[Part] = field(default_factory=set)  # they never ran, and what they name may go
    indivisible: set[Part] = field(default_factory=set)  # these go only with what holds them
    asides: set[Part] = field(default_factory=set)  # beside the failing code, and not part of it
    refusals: set[Part] = field(default_factory=set)  # conditions that could only end the run
    overrides: set[Part] = field(default_factory=set)  # other modules run these as they load

    def disturbed(self, before: Trace, after: Code, has_fewer_modules: bool) -> Part | None:
        """A statement that ran and no longer does, or the reverse."""
        changed = {path for path, idle in before.idle.items() if idle != after.trace.idle.get(path)}
        for part in self.parts:
            if part.path not in changed or part.role in INLINE or part.role == "file":
                continue
            if before.ran(part) != after.trace.ran(part) and after.gone.isdisjoint(part.lineage()):
                # Other modules call the same helpers as they load.
                is_shared = has_fewer_modules and before.ran(part) and after.is_in_helper(part)
                if not is_shared and not _is_in_uncalled_method(part, after.trace):
                    return part
        return None


def _is_in_uncalled_method(part: Part, trace: Trace) -> bool:
    """A method is in the slice by its name alone, so its only caller may well have been outside."""
    bodies = (body_of(above) for above in part.lineage() if above.role == "member")
    return any(body and trace.is_idle(body) for body in bodies)


def slice_of(
    outline: Outline,
    gone: Set[Part],
    trace: Trace,
    stack: list[Part],
    failure: Failure,
    started: list[Part],
    budget: float,
    bystanders: Set[str],
) -> Slice:
    """`stack` has the statement of each frame, and `started` the files that the command names."""
    slicer = _Slicer(outline, gone, trace, failure, budget, bystanders)
    holders = {above for part in stack if part.parent for above in part.parent.lineage()}
    stack = [statement_at(p) for p in stack if p.role != "test" or p not in holders]
    slicer.enter_frames([part for part in stack if part.role != "file"])
    if not stack:
        read = sorted(trace.idle or trace.reads or ())
        entries = [path for path in read if is_test_file(path)][:20] or read[:1]
        for file in started or [outline.files[path] for path in entries]:
            slicer.enter_blindly(file)
    if is_check(failure):
        slicer.enter_programs({*holders, *started})
    return slicer.finish()


class _Slicer:
    def __init__(
        self,
        outline: Outline,
        gone: Set[Part],
        trace: Trace,
        failure: Failure,
        budget: float,
        bystanders: Set[str],
    ):
        self.outline = outline
        self.gone = gone
        self.trace = trace
        self.failure = failure
        self.code = Code(outline, gone, trace)
        self.imports = Imports(self.code)
        self.found = Slice()
        # The properties and strings that it mentions
        self._names = {word.lower() for word in re.findall(r"'([^']{1,60})'", failure.message)}
        self._budgets = {True: budget, False: budget + UNTRACED_BYTES}  # by whether it is traced
        self._strays = slips.stray_stores(self.code)
        self._overrides = list(overrides(self.code))
        self._keys: set[Key] = set()
        self._pending: deque[Key] = deque()
        self._idle: deque[Part] = deque()  # the margin: first what never ran,
        self._spare: deque[Part] = deque()  # and then what ran to no effect
        self._seen: set[Part] = set()
        self._frames: set[Part] = set()  # bodies and files that had not finished
        self._on_stack: set[Part] = set()
        self._beside: set[Part] = set()  # their statements
        self._waiting: dict[Key, list[Part]] = defaultdict(list)  # those that may set each name
        self._unloaded: dict[Key, list[tuple[Part, Key]]] = defaultdict(list)  # setters, by file
        self._bystanders = bystanders
        self._far: dict[Key, list[tuple[Part, Key]]] = defaultdict(list)  # setters in those
        self._spread: set[str] = set()  # files behind a module that the slice holds as an object
        self._stores: list[Part] = []  # to a named column, key or attribute
        self._optional: list[Part] = []  # elements of long lists, and entries of data files

    # Where it starts

    def enter_frames(self, stack: list[Part]) -> None:
        self._on_stack = {above for statement in stack for above in statement.lineage()}
        frames, finished = [], []
        for depth, statement in enumerate(stack):
            outer = (above for caller in stack[depth + 1 :] for above in caller.lineage())
            must_progress = any(above.is_open_ended for above in outer)
            scopes = [above for above in statement.lineage() if above.role in ("body", "file")]
            if len(scopes) > 1 and depth < len(stack) - 1:
                scopes.pop()  # a module that was imported long before
            for scope in scopes:
                if scope.role == "body" and (must_progress or self._has_returned(scope, statement)):
                    finished.append(scope)
                else:
                    frames.append((scope, statement))
        self._frames = {scope for scope, _ in frames} - set(finished)
        for statement in stack:
            self._keep(statement)
        for scope, statement in frames:
            if scope in self._frames:
                self._enter_frame(scope, statement)
        for scope in finished:
            self._take(scope)

    def _has_returned(self, body: Part, statement: Part) -> bool:
        exits = (part for part in self.code.statements(body) if part.role == "return")
        return any(
            self.trace.ran(part) and not part.throws and part not in statement.lineage()
            for part in exits
            if part.parent is body or part.start > statement.start
        )

    def _enter_frame(self, scope: Part, failing: Part) -> None:
        around = set(failing.lineage())
        for part in self.code.statements(scope):
            self._beside.add(part)
            in_same_loop = any(above.is_loop and above in around for above in part.lineage())
            if part.start < failing.start or in_same_loop or self.trace.ran(part):
                self._wait(part, scope)

    def _wait(self, part: Part, scope: Part) -> None:
        """Notes which names would bring this statement of an unfinished frame into the slice."""
        if part.role in ("output", "assertion", "test", "function", "class", "import"):
            return
        own = list(self.code.inline(part) if is_compound(part) else part.walk(self.gone))
        uses = {key for inner in own for key in inner.uses}
        variables = {key for key in uses if self.code.is_variable(key)}
        triggers = {key for inner in own for key in inner.writes} | set(part.defines)
        if part.slot and not part.defines:
            self._stores.append(part)
            triggers = set()
        if part.jumps and scope.role == "body":
            self._keep(part)
        elif part.jumps:
            guards = (key for above in part.lineage() for key in self.code.head(above))
            triggers |= {key for key in guards if self.code.is_variable(key)}
        is_bare = part.role == "statement" and not is_compound(part)
        if any(self.code.may_change(body, is_bare) for body in self.code.called(uses)):
            triggers |= variables
        triggers |= part.receivers & variables
        if part.role == "statement":  # it may write a file that the slice reads
            triggers |= {key for key in uses if key[0] == ANYWHERE and "." in key[1]}
        for key in triggers:
            self._waiting[key].append(part)
        if not self._keys.isdisjoint(triggers):
            self._keep(part)

    def enter_blindly(self, scope: Part) -> None:
        """With no frames, any statement may be the failing one. It can go, but not be gutted."""
        self._frames.add(scope)
        self._read(scope.uses)
        for part in self.code.statements(scope):
            self._beside.add(part)
            if not part.jumps:
                self._wait(part, scope)
        for part in (part for part in scope.children if part not in self.gone):
            if part.role in _ACTIONS or (part.role == "variable" and part.calls):
                self._loosely(part)

    def _loosely(self, part: Part) -> None:
        inner = list(part.walk(self.gone))
        uses = {key for each in inner for key in each.uses}
        statements = [each for each in inner if each.role not in INLINE and not is_compound(each)]
        bodies = [body for body in self.code.called(uses) if not self.trace.is_idle(body)]
        is_main = len(statements) == len(bodies) == 1 and statements[0].role == "statement"
        if is_main and bodies[0] not in self._frames and bodies[0].path == part.path:
            self.enter_blindly(bodies[0])
        self.found.indivisible.update(each for each in inner[1:] if each.role not in PROSE)
        self._read(uses)

    def enter_programs(self, known: Set[Part]) -> None:
        """Those that ran though nothing imports them: a test started them."""
        for path in sorted(self.trace.idle):
            file = self.outline.files[path]
            is_imported = self.outline.users.get((FILE, path))
            if file not in known and not is_imported and not is_test_path(path):
                self._take_program(file)

    def _take_program(self, file: Part) -> None:
        for part in file.children:
            if part.role in _ACTIONS and part not in self.gone:
                self._take(part)

    # How it grows

    def finish(self) -> Slice:
        for part in slips.meant(self.code, self.failure, self._on_stack):
            self._take(part, is_paid=True)
        for part in slips.unset(self.code, self.failure, self.found.parts.keys()):
            self._take(part, is_paid=True)
        while self._close():
            pass
        for part in slips.unfilled(self.code, self.found.parts.keys(), self._beside):
            self._keep(part)
        while self._close():
            pass
        for file in slips.namesakes(self.code, self.failure):
            self.found.parts[file] = None
        self._enter_bystanders()
        parts = self.found.parts
        holders = {above for part in parts for above in part.lineage()}
        self.found.asides = self._beside - holders
        self.found.refusals -= holders
        for path in self.trace.idle:  # names do not show every call
            for body in self.outline.files[path].walk(self.gone):
                if body.role == "body" and body not in holders and self.trace.ran(body):
                    if body not in self._frames and not _in_test(body):
                        inner = body.walk(self.gone)
                        self.found.indivisible.update(filter(self._is_evidence, inner))
        return self.found

    def _enter_bystanders(self) -> None:
        near, self._bystanders = dict(self.found.parts), set()
        for part, key in [setter for setters in self._far.values() for setter in setters]:
            self._take_setter(part, key)
        while self._close():
            pass
        held = {part.path for part in near}
        for part in self.found.parts.keys() - near.keys():
            if part.parent and (part.parent.parent or part.path not in held):
                self.found.indivisible.add(part)
        self.found.parts = near
        self.found.overrides &= near.keys()

    def _is_evidence(self, part: Part) -> bool:
        return self.trace.ran(part) and part.role not in (*PROSE, "output", "element", "entry")

    def _close(self) -> bool:
        """Follows what ran to its end, and then takes one step into what did not."""
        while self._pending:
            self._follow(self._pending.popleft())
        size, names = len(self.found.parts), self._names
        for part in self._stores:
            if not self._keys.isdisjoint(part.writes) and resembles(part.slot, names):
                self._keep(part)
        self._take_from_other_modules()
        if len(self.found.parts) > size:
            return True
        while self._idle and not self._pending:
            self._afford(self._idle.popleft())
        if not self._pending:
            optional, self._optional = self._optional, []
            for part in optional:
                words = [part.name] if part.name else [n for s, n in part.uses if s == ANYWHERE]
                is_export = statement_at(part).role == "return" and part.role == "entry"
                if not is_export and any(map(self._is_near_miss, sorted(words)[:2])):
                    self._take(part)
        if self._spare and not self._pending and not self._idle:
            is_expected = any(map(_EXPECTS_AN_ERROR.search, self._names))
            spare, self._spare = self._spare, deque()
            for part in (part for part in spare if part not in self._seen):
                if (is_expected and part in self.found.refusals) or self._pay(part):
                    self._take(part, is_paid=True)
        return bool(self._pending or self._idle or self._spare)

    def _take_from_other_modules(self) -> None:
        """One that names the slice's classes or variables may change them, as a plugin does."""
        self._overrides = [o for o in self._overrides if o.statement not in self.found.overrides]
        if not self._overrides and not any(self._far.values()):
            return
        held = {above for part in self.found.parts for above in part.lineage()}
        read = {name for _, name in self._keys}
        for statement, names, entry in self._overrides:
            if names & read and (not entry or resembles(entry, self._names)):
                if held & self.imports.handles(statement):
                    self._keep(statement)
                    self.found.overrides.add(statement)
        for source, setters in self._far.items():
            for part, key in list(setters):
                if source[1] in self._spread or held & self._handles_around(part):
                    setters.remove((part, key))
                    self._take_setter(part, key)

    def _handles_around(self, setter: Part) -> set[Part]:
        """Of the definition that it is in, and of the statements that hand that to something."""
        *_, top, _ = [setter, *setter.lineage()]
        users = (user for key in top.defines for user in self.outline.users.get(key, ()))
        own = (statement_at(user) for user in users if user.path == top.path)
        return set[Part]().union(*map(self.imports.handles, [top, *own]))

    def _is_near_miss(self, word: str) -> bool:
        """An exact match is for the runs to decide on."""
        return (ANYWHERE, word) not in self._keys and resembles(word, self._names)

    def _read(self, keys: Iterable[Key]) -> None:
        for key in sorted(set(keys) - self._keys, key=lambda key: key[1]):
            self._keys.add(key)
            self._pending.append(key)
            if key[0] == ANYWHERE:
                self._names.add(key[1].lower())

    def _follow(self, key: Key) -> None:
        for part in [*self._waiting.get(key, ())]:
            self._keep(part)
        for store, body in self._strays.pop(key[1], ()):
            self._keep(store)
            self._keep_callers(body)
        if key[0] == ANYWHERE and "." in key[1]:
            for file in self.outline.named.get(key[1], ())[:3]:
                self._take_file(file)
        setters = [*self.outline.definers.get(key, ()), *self.outline.writers.get(key, ())]
        # A property that every module sets, such as `default`, leads to none of them by itself.
        is_common = key[0] == ANYWHERE and len({part.path for part in setters}) > SHORT_LIST
        for part in filter(self.code.is_left, setters):
            statement, loaded = statement_at(part), (FILE, part.path)
            is_definition = statement.role in ("class", "import") or body_of(part)
            is_in_method = any(
                above.role == "member" and body_of(above) for above in part.lineage()
            )
            if is_common and not (is_definition or is_in_method or loaded in self._keys):
                self._unloaded[loaded].append((part, key))
            elif key[0] == ANYWHERE and (source := self._bystander_behind(part)):
                self._far[source].append((part, key))
            elif is_definition or statement not in self._beside:
                self._take_setter(part, key)
        for part, name in [*self._unloaded.pop(key, ()), *self._far.pop(key, ())]:
            self._take_setter(part, name)

    def _bystander_behind(self, setter: Part) -> Key | None:
        """Its own module, or the one that it re-exports, unless the slice has come to that."""
        imported = statement_at(setter).uses if setter.role == "alias" else ()
        source = min((key for key in imported if key[0] == FILE), default=(FILE, setter.path))
        return source if source[1] in self._bystanders and source not in self._keys else None

    def _take_setter(self, part: Part, key: Key) -> None:
        body = body_of(part)
        holder = body_around(part)
        if part.role in ("alias", "variable") and all(key[0] == FILE for key in part.uses):
            modules = (name for scope, name in statement_at(part).uses | part.uses if scope == FILE)
            self._spread.update(*map(self.imports.behind, modules))
        if part.role == "file":
            for child in part.children:  # what it exports as a whole
                if child.role == "return" and child not in self.gone:
                    self._take(child)
        elif part.role in ("alias", "import"):
            self._read([*part.uses, *(part.parent.uses if part.parent else ())])
        elif part.role == "class":
            self._read(self.code.head(part))
            for child in part.children:
                special = body_of(child) if _SPECIAL.fullmatch(child.name) else None
                if special and child not in self.gone and not self.trace.is_idle(special):
                    self._take_function(child, special)
        elif body:
            if not (part.role in ("member", "entry") and self.trace.is_idle(body)):
                self._take_function(part, body)
        elif holder and holder not in self._frames:
            if self.trace.ran(holder) and holder not in self._seen and not _in_test(holder):
                self._take(holder)
                self._keep_callers(holder)
        elif part.role == "entry" and self.code.is_short_function(part):
            self._take(part)
        elif part.role == "entry" or (part.role == "member" and _loads_a_file(part)):
            self._take_what_ran(part)
        elif part.defines or key[0] != ANYWHERE:
            if part.reducer != "source" or self.trace.is_idle(part):
                return
            if part.slot and not part.defines:
                self._stores.append(part)
            else:
                self._keep(statement_at(part))

    def _take_what_ran(self, export: Part) -> None:
        """`.major` may mean this export, or any other property. Only a function that ran shows it."""
        pending, seen = sorted(self.code.head(export), key=lambda key: key[1]), set[Key]()
        while pending:
            if (key := pending.pop()) in seen or key[0] == ANYWHERE:
                continue
            seen.add(key)
            for part in filter(self.code.is_left, self.outline.definers.get(key, ())):
                exported = [child for child in part.children if child.role == "return"]
                for each in exported if part.role == "file" else [part]:
                    if (body := body_of(each)) and not self.trace.is_idle(body):
                        self._take_function(each, body)
                    elif each.role == "class":
                        self._take_setter(each, key)
                    elif not body:
                        pending += sorted(each.uses, key=lambda key: key[1])

    def _take_function(self, function: Part, body: Part) -> None:
        if self.trace.ran(body):
            self._take(function)
        elif body not in self._frames:
            self._idle.append(function)

    def _keep_callers(self, body: Part) -> None:
        """Of a function that sets something that the slice reads."""
        assert body.parent
        for user in (u for key in body.parent.defines for u in self.outline.users.get(key, ())):
            statement = statement_at(user)
            is_call = statement.role in ("statement", "variable", "condition")
            if statement in self._beside and is_call and self.trace.ran(statement):
                self._keep(statement)

    def _take_file(self, file: Part) -> None:
        """Read or not: `cmp` may tell from their sizes alone that two files differ."""
        if file in self.gone or file in self._seen or file in self._frames:
            return
        self._seen.add(file)
        self.outline.open([file.path])
        data = [part for part in file.walk(self.gone) if part.reducer == "data"]
        if any(child.reducer in ("source", "tests") for child in file.children):
            if not self.outline.users.get((FILE, file.path)) and file.path in self.trace.idle:
                self._take_program(file)
        elif is_check(self.failure):
            self.found.parts.update(dict.fromkeys([file, *data]))
        elif not self.trace.is_unread(file.path):
            self.found.parts[file] = None
            self._optional += [part for part in data if part.role == "entry"][:2000]

    def _keep(self, statement: Part) -> None:
        """One statement, with the heads of the blocks that it is in."""
        if statement in self._seen or statement in self.gone:
            return
        is_block = statement.role == "statement" and statement not in self._on_stack
        if is_compound(statement) and not is_block:
            self.found.parts.update(dict.fromkeys(self.code.inline(statement)))
        else:
            self._take(statement)
        for above in statement.lineage():
            if above.role != "file":
                self._read(self.code.head(above) if is_compound(above) else above.uses)
            if above.role == "branch" and above.parent:  # the conditions before it were not taken
                for earlier in above.parent.children:
                    if earlier.role == "branch" and earlier.start < above.start:
                        self.found.parts[earlier] = None
                        self._read(self.code.head(earlier))

    def _take(self, part: Part, is_paid: bool = False) -> None:
        """A part with all in it. Unless it is paid for, what never ran has to wait its turn."""
        if part in self._seen or part in self._frames or part.role in PROSE:
            return
        self._seen.add(part)
        self.found.parts[part] = None
        self.found.stumps.discard(part)
        self._read(part.uses)
        for child in (child for child in part.children if child not in self.gone):
            if child.role in ("element", "entry") and self._is_data(child):
                self._optional.append(child)
            elif is_paid or child.role in INLINE:
                self._take(child, is_paid)
            elif child.role == "member" and body_of(child) and not _SPECIAL.fullmatch(child.name):
                self._await(child)
            elif self.trace.is_idle(child) and not child.is_declaration:
                self._idle.append(child)
            elif self._is_refusal(child):
                self.found.refusals.add(child)
                self._spare.append(child)
            elif self._only_binds(child):
                self._await(child)
                self._spare.append(child)
            elif child.role != "output" or is_check(self.failure):
                self._take(child)

    def _await(self, part: Part) -> None:
        """It is taken once something in the slice reads its name."""
        if self.trace.is_idle(body_of(part) or part):
            self._spare.append(part)
        elif self._keys.isdisjoint(part.defines):
            self._optional.append(part)
            for key in part.defines:
                self._waiting[key].append(part)
        else:
            self._take(part)

    def _is_refusal(self, part: Part) -> bool:
        """Python itself catches what `__getitem__` and its kind raise."""
        function = next((p.parent for p in part.lineage() if p.role == "body"), None)
        if not function or function in self._on_stack:
            return False
        is_protocol = function.name.startswith("__") and function.name != "__init__"
        return not is_protocol and self.code.is_refusal(part)

    def _only_binds(self, part: Part) -> bool:
        """A check may compare whole objects, and would not notice the loss of a call's effect."""
        if part.role not in ("variable", "member") or not part.defines or body_of(part):
            return False
        calls = any(inner.calls for inner in self.code.inline(part))
        if is_check(self.failure) and (calls or part.role == "member"):
            return False
        return self.trace.ran(part) and not is_compound(part) and self.code.only_reads(part)

    def _is_data(self, element: Part) -> bool:
        holder = statement_at(element)
        is_long = element.group is not None and len(element.group.members) > SHORT_LIST
        is_input = is_check(self.failure) and (holder in self._beside or holder in self._on_stack)
        is_export = holder.role == "return" and holder.parent and holder.parent.role == "file"
        return bool(is_export) or (is_long and not is_input)

    def _pay(self, part: Part) -> bool:
        size, is_traced = size_of(part), part.path in self.trace.idle
        if size > self._budgets[is_traced]:
            return False
        self._budgets[is_traced] -= size
        return True

    def _afford(self, part: Part) -> None:
        if part in self._seen or part.role in PROSE:
            return
        if self._pay(part):
            self._take(part, is_paid=True)
        elif part.role != "body" and not body_of(part) and self.code.is_way_on(part):
            while is_compound(part) and (inner := self.code.steps(part)):
                self.found.parts[part] = None
                part = inner[-1]
            self.found.parts.update(dict.fromkeys(self.code.inline(part)))
            self.found.stumps.update(self.code.inline(part))


def _loads_a_file(part: Part) -> bool:
    return any(scope == FILE for scope, _ in part.uses)


def _in_test(body: Part) -> bool:
    return bool(body.parent and body.parent.role == "test")
