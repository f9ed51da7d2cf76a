"""The pass over one file of data: level by level, and then the values that are left."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence, Set
from dataclasses import dataclass, field
from itertools import islice

from bonsai_nb.core.text import counted
from bonsai_nb.reducer.data.document import Datum, Document, Level, Plain, Unit, is_plain
from bonsai_nb.reducer.data.minimise import minimise
from bonsai_nb.reducer.data.secret_columns import secret_values
from bonsai_nb.reducer.data.specimens import VALUES, Clues, Specimens
from bonsai_nb.reducer.near_words import resembles
from bonsai_nb.reducer.rejection import Rejection
from bonsai_nb.reducer.result import KeptData

_LISTED = 20


@dataclass
class Shrinker:
    """`attempt` tries bytes as the file. Given a few words on what went, it keeps what holds."""

    path: str
    document: Document
    attempt: Callable[[bytes, str], Rejection | None]
    gone: set[Unit] = field(default_factory=set)
    plain: dict[Unit, int] = field(default_factory=dict)
    depth: int = 0
    is_specific: bool = False  # the failure was seen to go with less of the data
    is_done: bool = False
    _levels: list[Level] = field(default_factory=list)
    _clues: Clues = field(default_factory=lambda: Clues("", "", False, False))
    _control: tuple[Level, Unit] | None = None  # a row that the failure did not need
    _control_fails: dict[frozenset[tuple[Unit, int]], bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.specimens = Specimens(self.document)

    def shrink(self, clues: Clues, bulk_only: bool = False) -> None:
        """With `bulk_only`, it stops after the first level that has many units."""
        self._clues = clues
        if not self._levels and next(self.document.under(clues.blames), None):
            self.specimens.keep_kinds(clues, self.gone)
        while level := self.document.level(self.depth, self.gone):
            if len(self._levels) == self.depth:
                self._levels.append(level)
            is_open = len(level.units) > level.least and not self._is_any_less_enough(level, clues)
            if is_open and self._may_cut(level, clues):
                self._cut(level, clues)
            self.depth += 1
            if bulk_only and len(level.units) > 100:
                return
        if self.is_specific or not clues.needs_control:
            self._make_plain(clues)
        self.is_done = True

    def _is_any_less_enough(self, level: Level, clues: Clues) -> bool:
        """A row that is too short fails too, as does a line of junk. Neither shows the bug."""
        if level.noun == "column" and clues.is_by_position:
            return not self.specimens.asked_for(level, clues, self.gone)
        if level.noun != "token" or not self._control:
            return False
        ends = level.units[:1], level.units[-1:]
        return not any(self._try(self._without(level, end), self.plain) for end in ends)

    def _may_cut(self, level: Level, clues: Clues) -> bool:
        """`assert total == 120` fails on any part of the data, so no part of it shows the bug."""
        if not clues.needs_control or self.is_specific:
            return True
        for kept in ([], level.units[:1], level.units[-1:]):
            if len(kept) < len(level.units) and (kept or level.noun != "sheet"):
                rejection = self._try(self._without(level, kept), self.plain)
                if rejection and (rejection.kind == "passes" or not clues.is_assertion):
                    self.is_specific = True
                    return True
        return False

    def _try(self, gone: Set[Unit], plain: Plain, what: str = "") -> Rejection | None:
        try:
            data = self.document.render(gone, plain)
        except Exception:  # each library has its own errors for a value that its type cannot hold
            return Rejection("does not parse")
        return self.attempt(data, what)

    def _without(self, level: Level, kept: Collection[Unit]) -> set[Unit]:
        return self.gone.union(level.units).difference(kept)

    def _cut(self, level: Level, clues: Clues) -> None:
        fixed = set()
        if level.is_named:
            fixed = self.specimens.asked_for(level, clues, self.gone)
        elif level.noun != "token" and not self._try(self._without(level, []), self.plain):
            # It fails with none of them too, so no run can tell which a repair needs.
            self.specimens.keep_looked_for(clues, self.gone)
            self.specimens.keep_kinds(clues, self.gone)
        fixed |= self.specimens.holders.intersection(level.units)
        units = [unit for unit in level.units if unit not in fixed]
        before, count = set(self.gone), len(level.units)

        def holds(kept: list[Unit]) -> bool:
            nonlocal count
            gone, left = before | set(units).difference(kept), len(kept) + len(fixed)
            what = f"{counted(count - left, level.noun)} of {self.path}"
            if self._try(gone, self.plain, what):
                return False
            self.gone, count = gone, left
            return True

        hints = () if level.is_named else self._mentioned(units, clues)
        needed = minimise(units, holds, 0 if fixed else level.least, hints)
        if not level.is_named:
            self.specimens.prefer(set(needed), self.gone)
            if freed := fixed - self.specimens.holders:
                before |= freed
                fixed -= freed
                holds(needed)
        spare = next((unit for unit in units if unit in self.gone), None)
        if spare is not None and not level.is_named and not self._control:
            self._control = level, spare

    # Where to look first

    def _mentioned(self, units: Sequence[Unit], clues: Clues) -> Iterator[list[Unit]]:
        """Those that hold a value from the message, or are at a position that it gives."""
        message, text = clues.message, self.document.text
        quoted = [word for _, word in re.findall(r"""(["'])(.{1,200}?)\1""", message)]
        marked = re.findall(r"[\w.:/@-]*\d[\w:/@-]*(?:\.\d+)?", message)
        found: dict[int, None] = {}
        for word in list(dict.fromkeys([*quoted, *marked]))[:6] if len(units) > 4 else ():
            whole = re.compile(rf"(?<![\w.]){re.escape(word)}(?!\w|\.\d)")
            texts = ((index, text(unit)) for index, unit in enumerate(units))
            holders = (index for index, each in texts if word in each and whole.search(each))
            first = list(islice(holders, 5))
            found |= dict.fromkeys(first[:2] if word in quoted or len(first) < 5 else ())
        by_value = sorted(found)
        places = (int(word) for word in marked if word.isdigit() and 2 < int(word) < len(units) + 2)
        by_place = sorted({n for place in places for n in range(place - 2, place + 1)})
        for indices in (by_value, by_place):
            if indices and len(units) > 4:
                yield [units[index] for index in sorted({0, *indices}) if index < len(units)]

    # Values

    def _make_plain(self, clues: Clues) -> None:
        if len(self.document.values(self.gone, VALUES + 1)) > VALUES:
            return
        values = self._values(VALUES)
        self.specimens.keep_telling(values, clues)
        free = [value for value in values if value.unit not in self.specimens.values]
        columns = list(dict.fromkeys(value.column for value in free))
        named = [value.column for value in free if value.text.strip() in clues.message]

        def keeps_columns(kept: list[str]) -> bool:
            return self._replace({v: self._least(v) for v in free if v.column not in kept})

        for column in minimise(columns, keeps_columns, hints=[list(dict.fromkeys(named))]):
            self._make_column_plain([value for value in free if value.column == column], clues)

    def _make_column_plain(self, values: list[Datum], clues: Clues) -> None:
        """It may be enough that they are not zero, or that the same ones are equal."""
        ranks = {text: n for n, text in enumerate(sorted({v.text for v in values}), 1)}
        told = [value for value in values if value.text.strip() in clues.message]
        if not told and self._replace({value: ranks[value.text] for value in values}):
            return

        def keeps(kept: list[Datum]) -> bool:
            others = set(values).difference(kept)
            return bool(kept) and self._replace({value: self._least(value) for value in others})

        minimise(values, keeps, hints=[told])

    def _least(self, value: Datum) -> int:
        return int(self._clues.shuns_zero and bool(re.search(r"\d", value.text)))

    def _replace(self, numbers: dict[Datum, int]) -> bool:
        new = {value: number for value, number in numbers.items() if value.unit not in self.plain}
        plain = self.plain | {value.unit: number for value, number in new.items()}
        if new and (self._try(self.gone, plain) or self._is_another_cause(new)):
            return False
        what = f"{counted(len(new), 'value')} of {self.path}, for plain ones"
        if new and self._try(self.gone, plain, what):
            return False
        self.plain = plain
        return True

    def _is_another_cause(self, new: dict[Datum, int]) -> bool:
        """`"Paid "` is no known status, but nor is `"a"`. A sound row must stay sound with them."""
        if not self._control:
            return False
        level, row = self._control
        gone, numbers = self._without(level, [row]), {v.column: n for v, n in new.items()}
        own = (v for v in self.document.values(gone, VALUES) if row in v.within)
        plain = {value.unit: numbers[value.column] for value in own if value.column in numbers}

        def fails(plain: Plain) -> bool:
            if (key := frozenset(plain.items())) not in self._control_fails:
                self._control_fails[key] = not self._try(gone, plain)
            return self._control_fails[key]

        return bool(plain) and fails(plain) and not fails({})

    def _values(self, limit: int) -> list[Datum]:
        """The original ones that are left. A key that the code asks for is no value."""
        words = self._clues.words()
        return [
            value
            for value in self.document.values(self.gone, limit)
            if value.unit not in self.plain and not is_plain(value.text)
            if value.type != "key"
            or not (self._clues.names(value.text) or resembles(value.text, words))
        ]

    def _names(self, values: list[Datum]) -> list[str]:
        """Those of columns, sheets and keys that are left, and that the code does not hold."""
        listed = {value.text for value in values}
        levels = (level for level in self._levels if level.noun not in ("row", "line", "token"))
        units = (unit for level in levels for unit in level.units if unit not in self.gone)
        left = (unit for unit in islice(units, VALUES) if ("key", unit) not in self.plain)
        names = dict.fromkeys(map(self.document.name, left))
        own = (name for name in names if not re.fullmatch(r"(column \d+|value|)", name))
        return [name for name in own if name not in listed and not self._clues.names(name)]

    def report(self, hidden: Callable[[str], str] = str) -> KeptData:
        document = self.document
        secret = {value.unit for value in secret_values(document)}  # those ship as made-up ones
        values = [value for value in self._values(VALUES) if value.unit not in secret]
        kept = KeptData(self.path, values_left=len(values))
        kept.values = [(value.place, hidden(value.text)[:200]) for value in values[:_LISTED]]
        kept.names = [hidden(name)[:200] for name in self._names(values)[:_LISTED]]
        bulk = max(
            self._levels, key=lambda lv: (lv.noun in ("row", "line"), len(lv.units)), default=None
        )
        if bulk:
            left = [unit for unit in bulk.units if unit not in self.gone]
            kept.noun, kept.original, kept.left = bulk.noun, len(bulk.units), len(left)
            kept.places = [document.label(unit) for unit in left[:_LISTED]]
        return kept
