"""An example from a report, and what the report says around it."""

import re
from dataclasses import dataclass, field

from bonsai_nb.analysis import sayings
from bonsai_nb.analysis.sayings import Error, Role, Said
from bonsai_nb.languages.snippets import Language, TopLevel

FILE_NAME = r"(?:[\w-]+/)*\.?\w[\w-]*(?:\.[\w-]+)*\.[A-Za-z]\w{0,7}|\.[a-z]{2,}"


@dataclass
class Example:
    language: Language
    steps: list[TopLevel]
    said: list[Said] = field(default_factory=list)  # in the text around it
    files: dict[str, bytes] = field(default_factory=dict)  # that it needs in its folder
    settings: dict[str, bytes] = field(default_factory=dict)  # files that the report gave before it
    is_session: bool = False  # it shows each value, and goes on after an error
    is_shell: bool = False  # its steps call `run`
    role: Role = ""  # of the output in it
    release: tuple[int, ...] = ()  # in which it is said to give that
    is_approved: bool = False  # the text below it says that it works
    is_aside: bool = False  # it may be there for another reason, and counts only by the error
    reads_the_project: bool = False  # it names one of the project's files
    as_result: Said | None = None  # if it may only be a result that reads as code: `Point(1, 2)`

    @property
    def is_expected(self) -> bool:
        return self.role == "expected"

    @property
    def needs_a_folder(self) -> bool:
        """Of its own, so that it finds its files and leaves none behind."""
        return bool(self.files) or (self.is_shell and not self.reads_the_project)

    @property
    def code(self) -> str:
        return "\n".join(step.code for step in self.steps)

    def steps_meant(self, said: Said) -> list[int]:
        """Those that show the code that it is said of."""
        if said.step is not None:
            return [said.step]
        wanted = "".join(said.subject.split())
        shown = ((n, "".join(step.expression.split())) for n, step in enumerate(self.steps))
        return [n for n, text in shown if wanted and text in (wanted, f"({wanted})")]

    @property
    def defines_tests(self) -> bool:
        pattern = r"(?m)^((async )?def test|class Test|class .*TestCase|(test|it|describe)\()"
        is_called = re.search(r"(?m)^test\w*\(\)", self.code)
        is_found = (re.search(pattern, s.code) for s in self.steps if not self._is_handler(s))
        return any(is_found) and not is_called

    def _is_handler(self, step: TopLevel) -> bool:
        """A function below `@app.get("/")` is for the example's `app` to call, whatever its name."""
        owner = re.match(r"@(\w+)\.", step.code)
        if not owner or step is self.steps[-1] or "assert" in step.code:
            return False
        return any(s.code.partition("=")[0].strip() == owner[1] for s in self.steps)

    @property
    def does_something(self) -> bool:
        return any(step.kind == "statement" for step in self.steps) or self.defines_tests


@dataclass
class Report:
    text: str
    examples: list[Example] = field(default_factory=list)
    errors: list[Error] = field(default_factory=list)
    said: list[Said] = field(default_factory=list)  # in its prose
    wants_an_error: bool = False
    wants_a_message: bool = False  # in place of the one that it gets
    allows_an_error: bool = False  # another one, as a choice
    hangs: bool = False
    crashes: bool = False


def errors_shown(example: Example, step: TopLevel) -> list[Error]:
    shown = step.shown or ""
    is_value = "\n" not in shown.strip() and re.match(r"[\[{('\"<]|\w+\(", shown)
    below = sayings.errors_in(shown, role="expected" if example.is_expected else "actual")
    return [*(() if is_value else below), *sayings.errors_in(step.comment)]
