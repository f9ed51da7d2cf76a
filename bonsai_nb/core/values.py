"""What a run says of its values and of the exceptions that it raised."""

from dataclasses import dataclass, field, replace
from typing import Self


@dataclass(frozen=True)
class Value:
    """A bounded summary of one value. Only `text` holds any of the user's data."""

    type: str
    text: str = ""
    shape: tuple[int, ...] | None = None  # the length, for a container or a string
    columns: tuple[str, ...] = ()  # the first hundred
    dtypes: tuple[str, ...] = ()  # one for each column, or one for an array or series
    nulls: int | None = None
    digest: str = ""  # equal for equal values; empty if the value could not be read whole

    @property
    def schema(self) -> str:
        """The type, sizes and columns, with no data."""
        parts = [self.type]
        if self.shape is not None:
            parts.append(f"shape {self.shape}" if self.dtypes else f"length {self.shape[0]:,}")
        if self.columns:
            named = zip(self.columns, self.dtypes, strict=False)
            parts.append("columns {" + ", ".join(f"{n!r}: {dtype}" for n, dtype in named) + "}")
        elif self.dtypes:
            parts.append(f"dtype {self.dtypes[0]}")
        if self.nulls:
            parts.append(f"{self.nulls:,} missing")
        return ", ".join(parts)

    @property
    def is_scalar(self) -> bool:
        return self.type in ("int", "float", "bool", "complex", "str", "NoneType") or (
            self.type.startswith(("numpy.", "datetime.", "decimal.")) and self.shape is None
        )

    def without_data(self) -> Self:
        return replace(self, text="", digest="")

    def __str__(self) -> str:
        if self.text and self.is_scalar:
            return self.text
        return f"{self.schema}: {self.text}" if self.text else self.schema

    def __repr__(self) -> str:
        return f"<{self}>"


@dataclass(frozen=True)
class OwnFrame:
    """A frame of the user's own code."""

    path: str
    line: int
    function: str = ""
    code: str = ""


@dataclass(frozen=True)
class Raised:
    """An exception, and the state of the innermost of the user's frames."""

    type: str
    message: str = ""
    frames: tuple[OwnFrame, ...] = ()  # outermost first
    expression: str = ""
    operands: dict[str, Value] = field(default_factory=dict)  # by their source text
    locals: dict[str, Value] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)

    @property
    def headline(self) -> str:
        first = self.message.strip().partition("\n")[0][:200]
        return f"{self.type}: {first}" if first else self.type

    def without_data(self) -> Self:
        """For a prompt or a record: schemas, and the single values that the error is about."""

        def is_at_issue(value: Value) -> bool:
            is_named = value.type != "str" or value.text[1:-1] in self.message
            return value.is_scalar and is_named

        operands = {
            source: value if is_at_issue(value) else value.without_data()
            for source, value in self.operands.items()
        }
        variables = {name: value.without_data() for name, value in self.locals.items()}
        return replace(self, operands=operands, locals=variables)
