"""What a repair would need of the data. No run can tell, as the failure does not need it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from itertools import islice

from bonsai_nb.reducer.data.document import Datum, Document, Level, Unit, plain_text
from bonsai_nb.reducer.near_words import resembles

VALUES = 20_000  # no more than these are looked through, or made plain
_KINDS = 8  # of value in one column, of which one each stays
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


@dataclass
class Clues:
    """What the failure, the code that it depends on and the other files say about the data."""

    message: str
    code: str
    needs_control: bool  # the failure is a check's, which many inputs might fail
    is_assertion: bool  # so a control has to pass, and not just end in another way
    shuns_zero: bool = False  # a zero would be another cause of this failure
    elsewhere: Mapping[str, Set[str]] = field(default_factory=dict)  # values, by `loosely`
    is_by_position: bool = False  # fewer columns would be another cause of this failure

    def words(self) -> set[str]:
        """The quoted ones, in lower case."""
        quoted = re.findall(r"""(["'`])([^"'`\n]{1,60})\1""", f"{self.code}\n{self.message}")
        return {word.strip().lower() for _, word in quoted}

    @property
    def complaint(self) -> str:
        """An assertion prints its operands, and so may hold every name and value."""
        return "" if self.needs_control and self.is_assertion else self.message

    def blames(self, name: str) -> bool:
        return _is_in(name, self.complaint)

    def names(self, name: str) -> bool:
        return _is_in(name, self.code) or self.blames(name)

    def nearly_joins(self, text: str) -> bool:
        """Whether another file has this value, but for its case, its spaces or leading zeros."""
        others = self.elsewhere.get(loosely(text))
        return bool(others and text not in others)


def loosely(text: str) -> str:
    return text.strip().casefold().lstrip("0")


def _is_in(name: str, text: str) -> bool:
    word = name.strip()
    if word.isdigit():  # only in quotes, as it may be a position or a count
        return f"'{word}'" in text or f'"{word}"' in text
    return _has_word(text, word)


def _has_word(text: str, word: str) -> bool:
    return bool(word and word in text and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))


def _kind(value: Datum) -> str:
    """The same for values that a reader takes for one type, and "a" for any other text."""
    return plain_text(value.text, 0).strip()


@dataclass
class Specimens:
    document: Document
    values: set[Unit] = field(default_factory=set)  # these are not made plain
    _holders: set[Unit] = field(default_factory=set)
    _kinds: dict[tuple[str, str, str], Datum] = field(default_factory=dict)
    _has_kinds: bool = False

    @property
    def holders(self) -> set[Unit]:
        """The rows, columns and elements that stay."""
        return self._holders.union(*(value.within for value in self._kinds.values()))

    def named(self, clues: Clues, gone: Set[Unit]) -> Iterator[tuple[str, Datum]]:
        """The values that are left under a name that the code or the error has."""
        return self.document.under(clues.names, gone)

    def asked_for(self, level: Level, clues: Clues, gone: Set[Unit]) -> set[Unit]:
        """The columns `price` and `Price`: to delete one is another way to have it missing.

        Also the one sheet or element below which such a name is.
        """
        name, words, units = self.document.name, clues.words(), set(level.units)
        found = {unit for unit in level.units[:2000] if resembles(name(unit), words)}
        found |= {unit for unit in units if clues.names(name(unit))}
        above: dict[str, set[Unit]] = defaultdict(set)
        for key, value in islice(self.named(clues, gone), VALUES) if len(units) < 50 else ():
            above[key].update(units.intersection(value.within))
        return found.union(*(each for each in above.values() if len(each) == 1))

    def keep_kinds(self, clues: Clues, gone: Set[Unit]) -> None:
        """Of each column that is asked for, a value of each kind, and one that the error names."""
        if self._has_kinds:
            return
        self._has_kinds = True
        told = {word.strip().lower() for word in re.split(r"""["'`]""", clues.message)} - {""}
        counts: Counter[str] = Counter()
        seen = set()
        for key, value in self.named(clues, gone):
            if (alike := (key, value.column, value.type, value.text)) in seen:
                continue
            seen.add(alike)
            kind = (key, value.type, _kind(value)) if key == value.column else (key, "", "")
            if kind not in self._kinds and counts[key] < _KINDS:
                counts[key] += 1
                self._kinds[kind] = value
            if (word := value.text.strip().lower()) in told:
                told.remove(word)
                self._keep(value)

    def prefer(self, needed: Set[Unit], gone: Set[Unit]) -> None:
        """A row that the failure needs stands for its own kinds."""
        for value in self.document.values(gone, VALUES) if self._kinds and needed else ():
            kind = (value.column, value.type, _kind(value))
            if kind in self._kinds and not needed.isdisjoint(value.within):
                self._kinds[kind] = value

    def keep_looked_for(self, clues: Clues, gone: Set[Unit]) -> None:
        """A filter, a look-up or a join may have missed them. Some that it meant stay."""
        words, values = clues.words(), self.document.values(gone, VALUES)
        tests = "\n".join(re.findall(r".*(?:[<>]|[=!]=).*", clues.code))
        ordered = "\n".join(re.findall(r".*[<>].*", tests))
        alike = {value.text: value for value in reversed(values)}
        texts = islice((v for text, v in reversed(alike.items()) if not text[:1].isdigit()), 2000)
        chosen = [value for value in texts if resembles(value.text, words)][:3]
        columns: dict[str, list[Datum]] = defaultdict(list)
        for value in values:
            columns[value.column].append(value)
        tested = {column for column in columns if _has_word(tests, column)}
        for column in sorted(tested):
            figures = [value for value in columns[column] if re.match(r" *-?\d", value.text)]
            chosen += islice((v for v in figures if _has_word(tests, v.text.strip())), 1)
            if figures and _has_word(ordered, column):
                chosen += [min(figures, key=_in_order), max(figures, key=_in_order)]
        if clues.elsewhere:
            chosen += islice(
                (v for _, v in self.named(clues, gone) if clues.nearly_joins(v.text)), 1
            )
        rows = {value.within[:-1]: value.column for value in chosen}
        # The same row has to meet the filter's other conditions too.
        beside = [v for v in values if v.column in tested and v.within[:-1] in rows]
        for value in [*chosen, *(v for v in beside if v.column != rows[v.within[:-1]])]:
            self._keep(value)

    def keep_telling(self, values: list[Datum], clues: Clues) -> None:
        """Of those that are left, the ones whose very text a repair has to deal with."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for key, value in islice(self.document.under(clues.names), VALUES):
            if key == value.column and value.text.strip():
                counts[key][_kind(value)] += 1
        usual = {}
        for column, count in counts.items():
            typed = [kind for kind, _ in count.most_common() if re.search(r"\d", kind)]
            if typed and count[typed[0]] * 10 >= count.total():
                usual[column] = (typed[0], "0", "0.0")
        # A number in the message may shrink with the rows, so a run would not miss such a value.
        told = set(re.findall(r"(?<![\w.])\d+(?!\w|\.\d)", clues.complaint))
        words = replace(clues, message="").words()
        for value in values:
            # The code may look for `cancelled` where the data has `Cancelled`, or for `ms` in `5ms`.
            letters = value.text.strip(" 0123456789")
            is_token = value.column == value.text and len(letters) > 1
            is_meant = letters.lower() in words or (
                is_token and _has_word(" ".join(words), letters)
            )
            is_odd = value.column in usual and _kind(value) not in usual[value.column]  # "1,200"
            is_key = value.column in counts and clues.nearly_joins(value.text)
            if is_odd or is_key or is_meant or value.text.strip() in told:
                self.values.add(value.unit)

    def _keep(self, value: Datum) -> None:
        self.values.add(value.unit)
        self._holders.update(value.within)


def _in_order(value: Datum) -> tuple[float, str]:
    return float(value.text) if _NUMBER.fullmatch(value.text) else 0, value.text
