"""The expressions that a change wrote, in Python or JavaScript, and source that reports their values."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from bonsai_nb.core.edits import differences
from bonsai_nb.languages.table import grammar_of, parse

if TYPE_CHECKING:
    from tree_sitter import Node

_SPY = "__bonsai_spy__"  # the probes put it among the built-in names
_CALLS = {"call", "call_expression"}
_LINKS = {*_CALLS, "attribute", "member_expression", "subscript", "subscript_expression"}
_CHOICES = {"boolean_operator", "conditional_expression", "ternary_expression"}
_COLLECTING = {f"{kind}_comprehension" for kind in ("list", "set", "dictionary")}
_SOURCES = {*_LINKS, *_COLLECTING, "generator_expression"}
_ARITHMETIC = {"binary_operator", "binary_expression", "comparison_operator", "unary_operator"}
_HOLDERS = {"argument_list", "arguments", "keyword_argument", "pair", "parenthesized_expression"}
_STRINGS = {"string", "template_string"}
_WORDS = {*_STRINGS, "identifier", "property_identifier", "integer", "float", "number"}
_PLAIN = {*_STRINGS, "identifier", "integer", "float", "number", "true", "false"}


class Expression(NamedTuple):
    start: int  # in bytes
    end: int
    words: frozenset[str]  # its names and strings
    defaults: tuple[str, ...] = ()  # the new constants and variables that it may simply give back
    is_used: bool = True
    effects: tuple[tuple[int, int], ...] = ()  # of an unused choice: the calls that it may make


class Edited:
    """Some lines of a file, and the lines that they became."""

    def __init__(self, path: str, old: str, old_lines: range, new: str, new_lines: range):
        self._old, self._new = _leaves(path, old, old_lines), _leaves(path, new, new_lines)
        self._hunks = list(differences(*([*map(_text, side)] for side in (self._old, self._new))))

    def expressions(self) -> list[Expression]:
        """Those around each edit that does more than take away, or put one word for another."""
        known = set(map(_text, self._old))
        found = []
        for start, end, new_start, new_end in self._hunks:
            old, new = self._old[start:end], self._new[new_start:new_end]
            is_respelt = len(old) == len(new) and all(n.type in _WORDS for n in old + new)
            if new and not is_respelt and (node := _around(new[0], new[-1])):
                # In `xs[0] if xs else 0`, the second 0 is new though the first is not.
                written = [n for n in new if n.type != "identifier"]
                given = (n for n in _descend(node) if _text(n) not in known or n in written)
                defaults = [_text(n) for n in given if _is_default(n)]
                # A new test in front of the failing part gives this where it cuts that part off.
                defaults += ["False"] if "and" in map(_text, new) else []
                found.append(_described(node)._replace(defaults=tuple(defaults)))
        return list(dict.fromkeys(found))

    def survivor(self, line: int, column: int) -> list[Expression]:
        """The chain of calls and look-ups that now has the token which stood at this place."""
        places = (n for n, leaf in enumerate(self._old) if leaf.end_point > (line - 1, column))
        place = next(places, None)
        if place is None or any(start <= place < end for start, end, *_ in self._hunks):
            return []
        place += sum(d - c - (b - a) for a, b, c, d in self._hunks if b <= place)
        node = _around(self._new[place], self._new[place])
        return [_described(_whole_chain(node))] if node else []


def with_spies(path: str, text: str, expressions: Iterable[tuple[int, Expression]]) -> str:
    """Each line stays where it was, and each expression passes its value by, under its number."""
    is_python = path.endswith(".py")
    pieces = []
    for number, each in expressions:
        defaults = f"{'lambda:' if is_python else '() =>'} [{', '.join(each.defaults)}]"
        spans = [(each.start, each.end, each.is_used or bool(each.effects))]
        for start, end, is_used in [*spans, *((*span, False) for span in each.effects)]:
            opening, closing = f"{_SPY}({number}, {int(is_used)}, (", f"), {defaults})"
            if is_python:  # a generator's brackets may be its call's
                opening, closing = f"({opening}", f"{closing})"
            pieces += [(start, 1, -end, number, opening), (end, 0, -start, -number, closing)]
    data = text.encode(errors="replace")
    for place, *_, piece in sorted(pieces, reverse=True):
        data = data[:place] + piece.encode() + data[place:]
    return data.decode()


def _leaves(path: str, text: str, lines: range) -> list["Node"]:
    def within(node: "Node") -> Iterator["Node"]:
        for child in node.children:
            if child.start_point.row + 1 < lines.stop and child.end_point.row + 1 >= lines.start:
                yield from [child] if _is_leaf(child) else within(child)

    root = parse(grammar_of(path), text.encode(errors="replace"))
    return [leaf for leaf in within(root) if leaf.type != "comment"]


def _is_leaf(node: "Node") -> bool:
    if node.type in _STRINGS:
        return not any(c.type in ("interpolation", "template_substitution") for c in node.children)
    return not node.children


def _descend(node: "Node") -> Iterator["Node"]:
    for child in node.children:
        yield from [child] if _is_leaf(child) else _descend(child)


def _text(node: "Node") -> str:
    return (node.text or b"").decode()


def _is_choice(node: "Node") -> bool:
    sign = node.child_by_field_name("operator")
    return node.type in _CHOICES or bool(sign and sign.type in ("||", "&&", "??"))


def _continues(node: "Node") -> bool:
    """Whether something is called or looked up on it."""
    return bool(node.parent and node.parent.type in _LINKS and node.parent.children[0] == node)


def _whole_chain(node: "Node") -> "Node":
    while node.parent and (_continues(node) or node.parent.type == "parenthesized_expression"):
        node = node.parent
    return node


def _around(first: "Node", last: "Node") -> "Node | None":
    """The smallest call, look-up or choice that holds both, unless a sum or a statement is nearer."""
    node: Node | None = first
    while node and not node.type.endswith(("statement", "declaration", "definition")):
        if node.type == "parenthesized_expression" and first.start_byte == node.start_byte:
            node = node.named_children[0]
            first = last = node
        is_whole = node.end_byte >= last.end_byte
        is_called = _continues(node) and node.parent and node.parent.type in _CALLS
        if is_whole and (_is_choice(node) or (node.type in _SOURCES and not is_called)):
            return None if _is_stored_to(node) else _outermost_choice(node)
        if is_whole and node.type in _ARITHMETIC:
            return None
        node = node.parent
    return None


def _is_stored_to(node: "Node") -> bool:
    while node.parent and node.parent.type in ("pattern_list", "expression_list", "tuple_pattern"):
        node = node.parent
    holder = node.parent
    if holder is None or holder.type in ("delete_statement", "update_expression"):
        return True
    is_binding = "assignment" in holder.type or holder.type.startswith("for_")
    return is_binding and holder.child_by_field_name("left") == node


def _outermost_choice(node: "Node") -> "Node":
    """In `a.get(k) or b[k]`, the first may rightly never give anything."""
    whole = _whole_chain(node)
    if whole.parent and _is_choice(whole.parent):
        return _outermost_choice(whole.parent)
    return whole if "?." in _text(node) else node  # which would no longer cut its chain short


def _is_default(leaf: "Node") -> bool:
    holder = leaf.parent
    if leaf.type not in _PLAIN or holder is None or "\n" in _text(leaf):
        return False
    is_key = leaf in (holder.child_by_field_name("name"), holder.child_by_field_name("key"))
    return not is_key and (holder.type in _HOLDERS or _is_choice(holder))


def _described(node: "Node") -> Expression:
    words = frozenset(_text(n).strip("\"'") for n in _descend(node) if n.type in _WORDS)
    holder = node.parent
    while holder and holder.type in ("await", "await_expression"):
        holder = holder.parent
    is_used = not holder or holder.type != "expression_statement"
    calls = [c for c in node.children[::-1] if c.type in _CALLS and _is_choice(node)]
    if node.type == "conditional_expression":  # the middle one is the condition
        calls = [call for call in calls if call != node.named_children[1]]
    effects = () if is_used else tuple((c.start_byte, c.end_byte) for c in calls[:1])
    return Expression(node.start_byte, node.end_byte, words, (), is_used, effects)
