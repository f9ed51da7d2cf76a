"""Small edits to Python source, each with a weight: how often a slip of that kind is the bug.

The edits know the language and its builtins, and the names in the file. They know no program.
"""

import ast
import builtins
import difflib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import NamedTuple

from bonsai_nb.fix.search import siblings
from bonsai_nb.languages.spans import Function, Located, Source, line_range

_TOKEN = re.compile(r"\w+|[^\w\s]+?(?==)=|[^\w\s]")
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Constant, ast.List, ast.Dict)
_VALUES = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.BinOp)
_GAP = re.compile(r"(?:[\s()\\]|#.*)*(not\s+in|is\s+not|\w+|[^\w\s()'\"\[{~.]+)")


class Edit(NamedTuple):
    start: int
    end: int
    text: str
    weight: float
    kind: str


@dataclass(frozen=True)
class Site:
    """One statement, without the statements nested in it."""

    statement: ast.stmt
    lines: range
    scopes: tuple[Function, ...]  # outermost first
    owner: str  # the class that the outermost function is a method of


def sites(node: ast.AST, scopes: tuple[Function, ...] = (), owner: str = "") -> Iterator[Site]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            nested = [c for c in ast.iter_child_nodes(child) if isinstance(c, ast.stmt)]
            lines = line_range(child)
            stop = max(line_range(nested[0]).start, lines.start + 1) if nested else lines.stop
            yield Site(child, range(lines.start, stop), scopes, owner)
        if isinstance(child, Function):
            yield from sites(child, (*scopes, child), owner)
        elif not isinstance(child, ast.expr):
            is_owner = isinstance(child, ast.ClassDef) and not scopes
            yield from sites(child, scopes, child.name if is_owner else owner)  # type: ignore[attr-defined]


class Mutator:
    def __init__(self, text: str, module: ast.Module):
        self.source = Source(text)
        self._parents = {c: node for node in ast.walk(module) for c in ast.iter_child_nodes(node)}
        self._globals = _bound_names(module, nested=False)
        self._attributes: dict[str, Counter[str]] = {}
        for node in self._parents:
            if isinstance(node, ast.Attribute):
                self._attributes.setdefault(self._base(node), Counter())[node.attr] += 1
            elif isinstance(node, Function) and isinstance(self._parents[node], ast.ClassDef):
                self._attributes.setdefault("self", Counter())[node.name] += 1
        self._called = {n.func for n in self._parents if isinstance(n, ast.Call)}
        self._methods = {n.attr for n in self._called if isinstance(n, ast.Attribute)}
        names = Counter(n.id for n in self._parents if isinstance(n, ast.Name))
        used = {n: names[n] for n in siblings.BUILTINS if n in names and n not in self._globals}
        # Each that the file uses, by how much it does.
        self._builtins = {name: (n / max(used.values())) ** 0.5 for name, n in used.items()}
        tokens = _TOKEN.findall(text)
        self._pairs = Counter(pairwise(tokens))
        self._scopes: dict[ast.AST, tuple[set[str], Counter[str]]] = {}

    def edits(self, site: Site) -> Iterator[Edit]:
        yield from self._statement_edits(site)
        for node in own_expressions(site.statement):
            for edit in self._expression_edits(node, site):
                if edit.text != self.source.text[edit.start : edit.end]:
                    yield edit

    # Statements

    def _statement_edits(self, site: Site) -> Iterator[Edit]:
        node, source = site.statement, self.source
        if isinstance(node, ast.AugAssign):
            yield from self._operator(node.target, node.value, siblings.ASSIGNMENTS)
        elif isinstance(node, ast.Assign) and len(node.targets) == 1:
            if site.scopes and not isinstance(node.targets[0], ast.Tuple):
                yield from self._operator(node.targets[0], node.value, siblings.ASSIGNMENTS)
        elif isinstance(node, ast.Break | ast.Continue | ast.Pass) and site.scopes:
            for word in ("break", "continue"):
                yield self._swap(node, word, 0.1 if isinstance(node, ast.Pass) else 0.9, "jump")
        elif isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant):
            text = source.of(node)
            if site.scopes:
                is_last = site.scopes[-1].body[-1] is node
                yield self._swap(node, f"return {text}", 0.6 if is_last else 0.25, "missing return")
            if isinstance(node.value, ast.Call) and isinstance(node.value.func, ast.Attribute):
                target = source.of(node.value.func.value)
                if target.isidentifier() and target != "self":
                    yield self._swap(node, f"{target} = {text}", 0.2, "dropped result")
        elif isinstance(node, ast.Try):
            for caught in (handler.type for handler in node.handlers if handler.type):
                for name in siblings.EXCEPTIONS:
                    yield self._swap(caught, name, 0.1, "exception")
        if isinstance(node, ast.Return) and isinstance(node.value, ast.BoolOp | ast.Compare):
            yield self._swap(node.value, f"not ({source.of(node.value)})", 0.3, "negation")
        if isinstance(node, ast.If | ast.While):
            yield from self._conditions(node.test)
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Expr) and site.scopes:
            if not isinstance(node.value, ast.Constant) or not isinstance(node, ast.Expr):
                yield self._swap(node, "pass", 0.01, "deletion")
        yield from self._guards(site)

    def _guards(self, site: Site) -> Iterator[Edit]:
        """`if not items: return 0`, before a statement that uses `items`."""
        node = site.statement
        start = self.source.span(node)[0]
        indent = self.source.text[self.source.starts[node.lineno - 1] : start]
        if not site.scopes or indent.strip() or self.source.text.startswith("elif", start):
            return
        known = self._scope(site.scopes[-1])[0] - {"self", "cls"}
        used = [n.id for n in own_expressions(node) if isinstance(n, ast.Name) and _is_read(n)]
        step = "\t" if "\t" in indent else "    "
        in_loop = any(isinstance(a, ast.For | ast.While) for a in self._ancestors(node))
        for name in list(dict.fromkeys(name for name in used if name in known))[:4]:
            exits = ["continue"] * in_loop + [f"return {v}" for v in (*siblings.EMPTY_VALUES, name)]
            for rank, way_out in enumerate(exits):
                for test, weight in ((f"not {name}", 0.04), (f"{name} is None", 0.03)):
                    guard = f"if {test}:\n{indent}{step}{way_out}\n{indent}"
                    yield Edit(start, start, guard, weight * 0.95**rank, "missing guard")

    def _conditions(self, test: ast.expr) -> Iterator[Edit]:
        if not (isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)):
            is_plain = not isinstance(test, ast.BoolOp | ast.IfExp | ast.NamedExpr)
            text = self.source.of(test) if is_plain else f"({self.source.of(test)})"
            weight = 0.1 if isinstance(test, ast.Compare | ast.BoolOp) else 0.8
            yield self._swap(test, f"not {text}", weight, "negation")
        if isinstance(test, ast.Name | ast.Attribute):
            yield self._swap(test, f"{self.source.of(test)} is not None", 0.15, "condition")
        parts = (n for n in ast.walk(test) if isinstance(n, ast.Subscript | ast.Attribute))
        whole = self.source.of(test)
        whole = f"({whole})" if isinstance(test, ast.BoolOp | ast.IfExp | ast.NamedExpr) else whole
        for part in parts:
            base = self.source.of(part.value)
            if base != "self":
                for guard in (f"{base} and", f"{base} is not None and", f"not {base} or"):
                    yield self._swap(test, f"{guard} {whole}", 0.04, "missing guard")
            if isinstance(part, ast.Subscript) and not isinstance(part.slice, ast.Slice):
                key = self.source.of(part.slice)
                for guard in (f"{key} < len({base})", f"{key} in {base}"):
                    yield self._swap(test, f"{guard} and {whole}", 0.05, "missing guard")

    # Expressions

    def _expression_edits(self, node: ast.expr, site: Site) -> Iterator[Edit]:
        of = self.source.of
        match node:
            case ast.Compare():
                for left, right in zip(
                    [node.left, *node.comparators], node.comparators, strict=False
                ):
                    yield from self._operator(left, right, siblings.COMPARISONS)
                if isinstance(node.ops[0], ast.In | ast.NotIn):
                    yield self._exchange(node.left, node.comparators[0], 0.15, "swapped operands")
            case ast.BoolOp():
                for left, right in zip(node.values, node.values[1:], strict=False):
                    yield from self._operator(left, right, siblings.LOGIC)
                    yield self._exchange(left, right, 0.08, "swapped operands")
                for value in node.values:
                    yield from (e for e in self._conditions(value) if e.kind == "negation")
                    yield self._swap(node, of(value), 0.03, "dropped operand")
            case ast.BinOp():
                yield from self._operator(node.left, node.right, siblings.ARITHMETIC)
                yield self._exchange(node.left, node.right, 0.3, "swapped operands")
                for kept, dropped in ((node.left, node.right), (node.right, node.left)):
                    is_one = isinstance(dropped, ast.Constant) and dropped.value == 1
                    kind = "off by one" if is_one else "dropped operand"
                    yield self._swap(node, of(kept), 0.7 if is_one else 0.05, kind)
            case ast.UnaryOp():
                yield self._swap(node, self._operand(node.operand, node), 0.7, "negation")
            case ast.IfExp():
                yield from self._conditions(node.test)
                yield self._exchange(node.body, node.orelse, 0.3, "swapped operands")
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                for test in (test for loop in node.generators for test in loop.ifs):
                    yield from self._conditions(test)
            case ast.Constant():
                yield from self._constants(node, site)
            case ast.Name():
                yield from self._names(node, site)
            case ast.Attribute():
                yield from self._attribute_edits(node)
            case ast.Call():
                yield from self._calls(node)
            case ast.Tuple() | ast.List() if len(node.elts) <= 4:
                for left, right in combinations(node.elts, 2):
                    yield self._exchange(left, right, 0.2, "swapped operands")
            case ast.Subscript() if _is_read(node):
                yield self._swap(node, of(node.value), 0.04, "dropped wrapper")
                if not isinstance(node.slice, ast.Slice | ast.Tuple):
                    for default in ("", ", 0"):
                        lookup = f"{of(node.value)}.get({of(node.slice)}{default})"
                        yield self._swap(node, lookup, 0.06, "missing guard")
        if isinstance(node, _VALUES) and _is_read(node) and node not in self._called:
            yield from self._additions(node)

    def _additions(self, node: ast.expr) -> Iterator[Edit]:
        parent, text = self._parents[node], self.source.of(node)
        if isinstance(parent, ast.Expr) or text in ("self", "cls"):
            return
        is_base = getattr(parent, "value", None) is node and isinstance(parent, _ATOMS)
        is_range = isinstance(parent, ast.Call) and self.source.of(parent.func) == "range"
        is_bound = is_range or isinstance(parent, ast.Slice | ast.Subscript)
        if not is_base:
            is_length = text.startswith("len(")
            weight = (
                0.4 if is_bound or is_length else 0.1 if isinstance(parent, ast.Compare) else 0.05
            )
            for sign in "+-":
                is_tight = isinstance(parent, ast.UnaryOp | ast.Await) or (
                    isinstance(parent, ast.BinOp) and not isinstance(parent.op, ast.Add | ast.Sub)
                )
                shifted = f"{text} {sign} 1"
                yield self._swap(
                    node, f"({shifted})" if is_tight else shifted, weight, "off by one"
                )
            yield self._swap(node, f"-{self._operand(node)}", 0.03, "negation")
        if isinstance(parent, ast.Return | ast.Assign | ast.keyword | ast.Lambda):
            yield self._swap(node, f"not {text}", 0.06, "negation")
        for template in siblings.WRAPPERS:
            inner = text if template.endswith("({})") else self._operand(node)
            yield self._swap(
                node, template.format(inner), 0.006 if is_base else 0.015, "missing wrapper"
            )

    def _constants(self, node: ast.Constant, site: Site) -> Iterator[Edit]:
        value = node.value
        options: dict[str, float] = {}
        if isinstance(value, bool):
            options = {str(not value): 1.0, "None": 0.05}
        elif value is None:
            options = dict.fromkeys(("True", "False", *siblings.EMPTY_VALUES), 0.05)
        elif isinstance(value, int | float):
            others = {0: 0.4, 1: 0.4, 2: 0.15, -1: 0.15, -value: 0.15, value + 2: 0.05}
            others |= {value * 10: 0.08, value * 2: 0.05, value - 2: 0.05}
            others |= (
                {type(value)(value / 10): 0.08, type(value)(value / 2): 0.05}
                if abs(value) < 1e15
                else {}
            )
            others |= {value + 1: 0.8, value - 1: 0.8}
            is_term = isinstance(
                getattr(self._parents[node], "op", None), ast.Add | ast.Sub | ast.USub
            )
            options = {repr(type(value)(n)): w for n, w in others.items() if n >= 0 or not is_term}
        elif isinstance(value, str) and site.scopes and len(value) < 30:
            if isinstance(self._parents[node], ast.Expr | ast.JoinedStr):
                return
            nearby = (n for n in ast.walk(site.scopes[-1]) if isinstance(n, ast.Constant))
            for other in nearby:
                is_literal = not isinstance(self._parents[other], ast.JoinedStr)
                if isinstance(other.value, str) and len(other.value) < 30 and is_literal:
                    options[self.source.of(other)] = 0.03 + 0.15 * _likeness(value, other.value)
            options |= dict.fromkeys(('""', '" "'), 0.04)
        for text, weight in options.items():
            yield self._swap(node, text, weight, "constant")

    def _names(self, node: ast.Name, site: Site) -> Iterator[Edit]:
        scopes = [self._scope(scope) for scope in site.scopes]
        local = {name for bound, _ in scopes for name in bound}
        is_defined = node.id in local | self._globals or hasattr(builtins, node.id)
        options = {}
        if node.id not in local and node.id in self._builtins:
            options = {name: 0.2 * share for name, share in self._builtins.items()}
        if node.id not in local:
            options |= dict.fromkeys(siblings.of_builtin(node.id), 0.7)
        pool = (
            local
            if node.id in local
            else self._globals | local
            if not is_defined or not scopes
            else self._globals
        )
        if node.id in local or node.id in self._globals or not is_defined:
            reads = sum((count for _, count in scopes), Counter[str]())
            for name in pool - {node.id}:
                weight = (0.25 if name in local else 0.04) * (1 + 2 * _likeness(node.id, name))
                # A value that nothing reads was probably meant to be read here.
                weight *= 4 if name in local and not reads[name] and _is_read(node) else 1
                weight *= 0.4 if not _is_read(node) or "self" in (name, node.id) else 1
                options[name] = weight * (1 if is_defined else 4)
        if not is_defined:
            options |= dict.fromkeys(difflib.get_close_matches(node.id, dir(builtins)), 1.5)
        for name, weight in _strongest(options, 30):
            yield self._swap(node, name, weight, "wrong name")

    def _attribute_edits(self, node: ast.Attribute) -> Iterator[Edit]:
        end = self.source.span(node)[1]
        is_call = node in self._called
        options: dict[str, float] = {}
        for base, counts in self._attributes.items():
            for name in counts:
                likeness = _likeness(node.attr, name)
                if (name in self._methods) == is_call or base == "self":
                    weight = (
                        0.15 * (1 + 3 * likeness) if base == self._base(node) else 0.06 * likeness
                    )
                    options[name] = max(weight, options.get(name, 0))
        options |= dict.fromkeys(siblings.of_method(node.attr), 0.7)
        for name, weight in _strongest(options, 30):
            start = end - len(node.attr)
            yield Edit(start, end, name, weight * self._fit(start, end, name), "wrong name")
        if not is_call and _is_read(node):
            yield self._swap(node, self.source.of(node.value), 0.04, "dropped wrapper")
            yield self._swap(node, self.source.of(node) + "()", 0.04, "missing wrapper")

    def _calls(self, node: ast.Call) -> Iterator[Edit]:
        values = [*node.args, *(keyword.value for keyword in node.keywords)]
        for left, right in combinations(values[:6], 2):
            yield self._exchange(left, right, 0.45, "swapped arguments")
        if isinstance(self._parents[node], ast.Expr):
            return
        for kept in node.args[:2]:
            yield self._swap(node, self._operand(kept, node), 0.15, "dropped wrapper")
        if isinstance(node.func, ast.Attribute):
            yield self._swap(node, self.source.of(node.func.value), 0.12, "dropped wrapper")

    # Text

    def _swap(self, node: Located, text: str, weight: float, kind: str) -> Edit:
        start, end = self.source.span(node)
        fit = self._fit(start, end, text) if text.isidentifier() or text.isdigit() else 1
        return Edit(start, end, text, weight * fit, kind)

    def _exchange(self, left: ast.expr, right: ast.expr, weight: float, kind: str) -> Edit:
        (start, middle), (second, end) = sorted(map(self.source.span, (left, right)))
        text = self.source.text
        return Edit(
            start, end, text[second:end] + text[middle:second] + text[start:middle], weight, kind
        )

    def _operator(self, left: ast.expr, right: ast.expr, table: siblings.Table) -> Iterator[Edit]:
        found = _GAP.match(self.source.text, self.source.span(left)[1], self.source.span(right)[0])
        if found:
            for text, weight in table.get(" ".join(found[1].split()), {}).items():
                fit = self._fit(*found.span(1), text)
                padded = (
                    text
                    if text[0].isalpha() == found[1][0].isalpha() or " " in found[0]
                    else f" {text} "
                )
                yield Edit(*found.span(1), padded, weight * fit, "operator")

    def _operand(self, node: ast.expr, replacing: ast.expr | None = None) -> str:
        """The node's text, in brackets unless it binds tightly enough where it is going."""
        is_free = replacing is not None and not isinstance(self._parents[replacing], ast.expr)
        text = self.source.of(node)
        return text if isinstance(node, _ATOMS) or (is_free and "\n" not in text) else f"({text})"

    def _fit(self, start: int, end: int, new: str) -> float:
        """Above 1 if the rest of the file has the new token beside these neighbours more often."""
        text = self.source.text
        before = _TOKEN.findall(text[max(0, start - 60) : start])[-1:]
        after = _TOKEN.findall(text[end : end + 60])[:1]
        if not before or not after:
            return 1

        def uses(token: str, own: int) -> int:
            return max(0, min(self._pairs[before[0], token], self._pairs[token, after[0]]) - own)

        return float(((1 + uses(new, 0)) / (1 + uses(text[start:end], 1))) ** 0.25)

    def _scope(self, function: Function) -> tuple[set[str], Counter[str]]:
        """The names that a function binds, and how often it reads each."""
        if function not in self._scopes:
            reads = Counter(
                n.id for n in ast.walk(function) if isinstance(n, ast.Name) and _is_read(n)
            )
            self._scopes[function] = _bound_names(function, nested=True), reads
        return self._scopes[function]

    def _base(self, node: ast.Attribute) -> str:
        return (
            node.value.id if isinstance(node.value, ast.Name) else getattr(node.value, "attr", "")
        )

    def _ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while not isinstance(node := self._parents[node], Function | ast.Module):
            yield node


def own_expressions(node: ast.AST) -> Iterator[ast.expr]:
    for name, value in ast.iter_fields(node):
        if name in ("annotation", "returns", "format_spec", "type_params"):
            continue
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and not isinstance(child, ast.stmt):
                if isinstance(child, ast.expr):
                    yield child
                yield from own_expressions(child)


def _bound_names(scope: ast.AST, nested: bool) -> set[str]:
    names = set()
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.Name) and not _is_read(node):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, Function | ast.ClassDef | ast.ExceptHandler) and node.name:
            names.add(node.name)
        if nested or not isinstance(node, Function | ast.ClassDef):
            names |= _bound_names(node, nested)
    return names - {"*"}


def _is_read(node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", ast.Load()), ast.Load)


def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one, other).quick_ratio() ** 2


def _strongest(options: dict[str, float], count: int) -> Iterable[tuple[str, float]]:
    return sorted(options.items(), key=lambda option: (-option[1], option[0]))[:count]
