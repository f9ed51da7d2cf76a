"""The pass over one file of data: level by level, and then the values that are left."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from bonsai_nb.core.text import counted
from bonsai_nb.reducer.data.document import Datum, Document, Level, Unit, is_plain, plain_text
from bonsai_nb.reducer.data.minimise import minimise
from bonsai_nb.reducer.data.secret_columns import secret_values
from bonsai_nb.reducer.rejection import Rejection
from bonsai_nb.reducer.result import KeptData
from bonsai_nb.reducer.search.slice import resembles

_VALUES = 20_000  # with more left than these, none is made plain
_LISTED = 20
_KINDS = 8  # of value in one column, of which one each stays


@dataclass
class Clues:
    """What the failure and the code that it depends on say about the data."""

    message: str
    code: str
    needs_control: bool  # the failure is a check's, which many inputs might fail
    is_assertion: bool  # so a control has to pass, and not just end in another way

    def words(self) -> set[str]:
        quoted = re.findall(r"""(["'`])([^"'`\n]{1,60})\1""", f"{self.code}\n{self.message}")
        return {word for _, word in quoted}

    def blames(self, name: str) -> bool:
        """An assertion prints its operands, and so may name every column."""
        return not (self.needs_control and self.is_assertion) and _is_in(name, self.message)

    def names(self, name: str) -> bool:
        return _is_in(name, self.code) or self.blames(name)


def _is_in(name: str, text: str) -> bool:
    word = name.strip()
    if word.isdigit():  # only in quotes, as it may be a position or a count
        return f"'{word}'" in text or f'"{word}"' in text
    return bool(word and word in text and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))


def _kind(value: Datum) -> str:
    """The same for values that a reader takes for one type, and "a" for any other text."""
    return plain_text(value.text, 0).strip()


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
    _has_specimens: bool = False
    _stays: set[Unit] = field(default_factory=set)  # values that a repair would look for
    _needed: set[Unit] = field(default_factory=set)  # the rows, columns and elements around them
    _levels: list[Level] = field(default_factory=list)

    def shrink(self, clues: Clues, bulk_only: bool = False) -> None:
        """With `bulk_only`, it stops after the first level that has many units."""
        if not self._levels and next(self.document.under(clues.blames), None):
            self._keep_specimens(clues)
        while level := self.document.level(self.depth, self.gone):
            if len(self._levels) == self.depth:
                self._levels.append(level)
            if len(level.units) > level.least and self._may_cut(level, clues):
                self._cut(level, clues)
            self.depth += 1
            if bulk_only and len(level.units) > 100:
                return
        if self.is_specific or not clues.needs_control:
            self._make_plain(clues)
        self.is_done = True

    def _may_cut(self, level: Level, clues: Clues) -> bool:
        """`assert total == 120` fails on any part of the data, so no part of it shows the bug."""
        if not clues.needs_control or self.is_specific:
            return True
        for kept in ([], level.units[:1], level.units[-1:]):
            if len(kept) < len(level.units) and (kept or level.noun != "sheet"):
                rejection = self.attempt(self._without(level, kept), "")
                if rejection and (rejection.kind == "passes" or not clues.is_assertion):
                    self.is_specific = True
                    return True
        return False

    def _without(self, level: Level, kept: Collection[Unit]) -> bytes:
        return self.document.render(self.gone | set(level.units).difference(kept), self.plain)

    def _cut(self, level: Level, clues: Clues) -> None:
        fixed = set()
        if level.is_named:
            fixed = self._asked_for(level, clues)
        elif level.noun != "token" and not self.attempt(self._without(level, []), ""):
            # It fails with none of them too, so no run can tell which a repair needs.
            self._keep_looked_for(clues)
            self._keep_specimens(clues)
        fixed |= self._needed.intersection(level.units)
        units = [unit for unit in level.units if unit not in fixed]
        before, count = set(self.gone), len(level.units)

        def holds(kept: list[Unit]) -> bool:
            nonlocal count
            gone, left = before | set(units).difference(kept), len(kept) + len(fixed)
            what = f"{counted(count - left, level.noun)} of {self.path}"
            if self.attempt(self.document.render(gone, self.plain), what):
                return False
            self.gone, count = gone, left
            return True

        hints = () if level.is_named else self._mentioned(units, clues)
        minimise(units, holds, 0 if fixed else level.least, hints)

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

    # What a repair would need

    def _asked_for(self, level: Level, clues: Clues) -> set[Unit]:
        """The columns `price` and `Price`: to delete one is another way to have it missing."""
        lowered = {word.strip().lower() for word in clues.words()}
        name = self.document.name
        near = {unit for unit in level.units[:2000] if resembles(name(unit), lowered)}
        return near | {unit for unit in level.units if clues.names(name(unit))}

    def _keep_specimens(self, clues: Clues) -> None:
        """Of each column that is asked for, a value of each kind, and one that the error names."""
        if self._has_specimens:
            return
        self._has_specimens = True
        told = {word.strip().lower() for word in re.split(r"""["'`]""", clues.message)} - {""}
        kinds: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for key, value in self.document.under(clues.names):
            if not self.gone.isdisjoint(value.within):
                continue
            kind = (value.type, _kind(value)) if key == value.column else ("", "")
            if kind not in kinds[key] and len(kinds[key]) < _KINDS:
                kinds[key].add(kind)
                self._needed.update(value.within)
            if (word := value.text.strip().lower()) in told:
                told.remove(word)
                self._needed.update(value.within)
                self._stays.add(value.unit)

    def _odd_values(self, values: list[Datum], clues: Clues) -> set[Unit]:
        """Such as "1,200" among numbers. A repair has to read that very text."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for key, value in islice(self.document.under(clues.names), _VALUES):
            if key == value.column and value.text.strip():
                counts[key][_kind(value)] += 1
        usual = {}
        for column, count in counts.items():
            typed = [kind for kind, _ in count.most_common() if re.search(r"\d", kind)]
            if typed and count[typed[0]] * 10 >= count.total():
                usual[column] = (typed[0], "0", "0.0")
        return {v.unit for v in values if v.column in usual and _kind(v) not in usual[v.column]}

    def _keep_looked_for(self, clues: Clues) -> None:
        """A filter or a look-up may have missed them. Some that it meant stay."""
        words = {word.strip().lower() for word in clues.words()}
        compared = "\n".join(re.findall(r".*[<>].*", clues.code))
        alike: dict[str, Datum] = {}
        numbers: dict[str, list[Datum]] = {}
        for value in self.document.values(self.gone, _VALUES):
            alike.setdefault(value.text, value)
            if re.fullmatch(r"-?\d+(\.\d+)?", value.text):
                numbers.setdefault(value.column, []).append(value)
        texts = islice((v for text, v in alike.items() if not text[:1].isdigit()), 2000)
        chosen = [value for value in texts if resembles(value.text, words)][:3]
        for column, values in numbers.items():
            if re.search(rf"(?<!\w){re.escape(column)}(?!\w)", compared):
                values.sort(key=lambda value: float(value.text))
                chosen += [values[0], values[-1]]
        self._stays.update(value.unit for value in chosen)
        self._needed.update(unit for value in chosen for unit in value.within)

    # Values

    def _make_plain(self, clues: Clues) -> None:
        values = self.document.values(self.gone, _VALUES + 1)
        if len(values) > _VALUES:
            return
        self._stays |= self._odd_values(values, clues)
        free = [
            value
            for value in values
            if not is_plain(value.text)
            and value.unit not in self._stays
            and value.unit not in self.plain
        ]
        columns = list(dict.fromkeys(value.column for value in free))
        named = [value.column for value in free if value.text.strip() in clues.message]

        def keeps_columns(kept: list[str]) -> bool:
            return self._replace({value.unit: 0 for value in free if value.column not in kept})

        for column in minimise(columns, keeps_columns, hints=[list(dict.fromkeys(named))]):
            self._make_column_plain([value for value in free if value.column == column], clues)

    def _make_column_plain(self, values: list[Datum], clues: Clues) -> None:
        """It may be enough that they are not zero, or that the same ones are equal."""
        ranks = {text: n for n, text in enumerate(sorted({v.text for v in values}), 1)}
        told = [value for value in values if value.text.strip() in clues.message]
        if not told and self._replace({value.unit: ranks[value.text] for value in values}):
            return

        def keeps(kept: list[Datum]) -> bool:
            return bool(kept) and self._replace({v.unit: 0 for v in set(values) - set(kept)})

        minimise(values, keeps, hints=[told])

    def _replace(self, plain: dict[Unit, int]) -> bool:
        new = plain.keys() - self.plain.keys()
        what = f"{counted(len(new), 'value')} of {self.path}, for plain ones"
        if new and self.attempt(self.document.render(self.gone, self.plain | plain), what):
            return False
        self.plain |= plain
        return True

    def report(self, hidden: Callable[[str], str] = str) -> KeptData:
        document = self.document
        secret = {value.unit for value in secret_values(document)}  # those ship as made-up ones
        values = [
            value
            for value in document.values(self.gone, _VALUES)
            if value.unit not in self.plain
            and value.unit not in secret
            and not is_plain(value.text)
        ]
        kept = KeptData(self.path, values_left=len(values))
        kept.values = [(value.place, hidden(value.text)[:200]) for value in values[:_LISTED]]
        bulk = max(
            self._levels, key=lambda lv: (lv.noun in ("row", "line"), len(lv.units)), default=None
        )
        if bulk:
            left = [unit for unit in bulk.units if unit not in self.gone]
            kept.noun, kept.original, kept.left = bulk.noun, len(bulk.units), len(left)
            kept.places = [document.label(unit) for unit in left[:_LISTED]]
        return kept
