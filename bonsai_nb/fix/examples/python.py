"""Writes an example and its plan as a test for pytest or unittest."""

import ast
import builtins
import re
from collections.abc import Iterator
from dataclasses import dataclass

from bonsai_nb.core.edits import parse_python
from bonsai_nb.core.paths import ONLY_DIFFERS
from bonsai_nb.fix.examples.example import Example
from bonsai_nb.fix.examples.library import Library
from bonsai_nb.fix.examples.plan import ANY_ERROR, Claim, Plan, Refusal
from bonsai_nb.languages.snippets import TopLevel, Use, indented
from bonsai_nb.languages.spans import Definition
from bonsai_nb.run.sandbox import PROBE

_RUN = '''\
def run(command, seconds={seconds}, root={root}):
    """What a shell command prints. It must not crash."""
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    env = {{**os.environ, "PYTHON": sys.executable, "PYTHONPATH": paths, "ROOT": root}}
    pipes = {{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}}
    shell = shutil.which("bash") or "sh"
    done = subprocess.run([shell, "-c", command], env=env, text=True, timeout=seconds, **pipes)
    run.status = done.returncode
    has_crashed = "Traceback (most recent call last)" in done.stdout
    status = (done.returncode or 1) if has_crashed else 0
    assert status == 0, done.stdout
    return done.stdout'''
_RUN_IMPORTS = ["import os", "import shutil", "import subprocess", "import sys"]
_MAY_EXIT = """\
class MayExit(contextlib.AbstractContextManager):
    def __exit__(self, kind, error, traceback):
        return kind is SystemExit and not error.code"""
_SLIPS = (PROBE / "bonsai_probe" / "slips.py").read_text("utf-8")
_IS_SLIP = _SLIPS[_SLIPS.index("def is_slip") :].rstrip()
_WITHIN = '''\
class Hangs(BaseException):
    """Not an Exception, which the code might catch."""


@contextlib.contextmanager
def within(seconds):
    def interrupt(number, frame):
        raise Hangs(f"It has not ended after {seconds} s")

    before = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)'''


def trial_prelude(example: Example) -> str:
    helper = (
        [*_RUN_IMPORTS, _RUN.format(seconds=None, root="os.environ['BONSAI_COPY']")]
        if example.is_shell
        else []
    )
    files = ["import pathlib", *_writing(example)] if example.files else []
    return "\n".join([*helper, *files])


def _writing(example: Example) -> Iterator[str]:
    for name, data in example.files.items():
        if "/" in name:
            yield f"pathlib.Path({name!r}).parent.mkdir(parents=True, exist_ok=True)"
        yield f"pathlib.Path({name!r}).write_bytes({data!r})"


def write_test(example: Example, plan: Plan, library: Library, is_unittest: bool) -> str:
    if example.defines_tests:
        imports = [step.code for step in example.steps if step.kind == "import"]
        rest = [step.code for step in example.steps if step.kind != "import"]
        return "\n\n\n".join(filter(None, ["\n".join(imports), *rest])) + "\n"
    return _Writer(example, plan, library, is_unittest).text()


@dataclass
class _Writer:
    example: Example
    plan: Plan
    library: Library
    is_unittest: bool

    def __post_init__(self) -> None:
        self.imports: list[str] = []
        self.helpers: list[str] = []

    def text(self) -> str:
        example, plan = self.example, self.plan
        kept = {n: step for n, step in enumerate(example.steps) if n not in plan.left_out}
        own_imports = self._hoisted(kept)
        body = self._steps(kept)
        declared = self._globals(kept)
        if re.search(
            r"\b(await|async (for|with))\b",
            "\n".join(s.code for s in kept.values() if s.kind == "statement"),
        ):
            self.imports.append("import asyncio")
            body = [*_block("async def main():", [*declared, *body]), "asyncio.run(main())"]
            declared = []
        body = [*declared, *self._folder(), *self._guarded(body)]
        if example.is_shell:
            self.imports += _RUN_IMPORTS
            self.helpers.append(_RUN.format(seconds=plan.seconds or None, root="os.getcwd()"))

        name = ONLY_DIFFERS if plan.only_differs else "test_example"
        if self.is_unittest:
            self.imports.append("import unittest")
            test = _block("class Example(unittest.TestCase):", _block(f"def {name}(self):", body))
        else:
            fixtures = "tmp_path, monkeypatch" if example.needs_a_folder else ""
            test = _block(f"def {name}({fixtures}):", body)
        futures = [line for line in own_imports if "__future__" in line]
        standard = sorted(
            set(self.imports) - set(own_imports), key=lambda line: (line[0] == "f", line)
        )
        imports = "\n".join(dict.fromkeys([*futures, *standard, *own_imports]))
        parts = [imports, *dict.fromkeys(self.helpers), "\n".join(test)]
        return "\n\n\n".join(filter(None, parts)) + "\n"

    def _hoisted(self, kept: dict[int, TopLevel]) -> list[str]:
        """Takes out the imports that can, or must, stand at the top of the file."""
        found = []
        is_leading = not self.plan.keeps_imports and not any(
            n.endswith(".py") for n in self.example.files
        )
        for number, step in list(kept.items()):
            is_leading = is_leading and step.kind == "import"
            is_again = step.code in found  # which would make its name the function's own
            if (
                is_leading
                or is_again
                or (step.kind == "import" and re.search(r"\*|__future__", step.code))
            ):
                found.append(kept.pop(number).code)
        return found

    def _globals(self, kept: dict[int, TopLevel]) -> list[str]:
        """What was the script's top level is now a function's, which pickle and `global` notice."""
        module = parse_python(self.example.code)
        nodes = list(ast.walk(module)) if module else []
        names = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        defined = [node for node in (module.body if module else ()) if isinstance(node, Definition)]
        is_pickled = re.search("pickle|multiprocessing|concurrent", self.example.code)
        names |= {node.name for node in defined if is_pickled or isinstance(node, ast.ClassDef)}
        names |= _used_before_bound("\n".join(step.code for step in kept.values()))
        return [f"global {', '.join(sorted(names))}"] if names else []

    def _folder(self) -> list[str]:
        if not self.example.needs_a_folder:
            return []
        has_modules = (
            any(name.endswith(".py") for name in self.example.files) and not self.example.is_shell
        )
        lines = ["monkeypatch.chdir(tmp_path)"]
        if self.is_unittest:
            self.imports += ["import os", "import tempfile"]
            lines = [
                "folder = tempfile.TemporaryDirectory()",
                "self.addCleanup(folder.cleanup)",
                "self.addCleanup(os.chdir, os.getcwd())",
                "os.chdir(folder.name)",
            ]
        if has_modules and self.is_unittest:
            self.imports.append("import sys")
            lines += [
                "sys.path.insert(0, folder.name)",
                "self.addCleanup(sys.path.remove, folder.name)",
            ]
        elif has_modules:
            lines.append("monkeypatch.syspath_prepend(tmp_path)")
        if self.example.files:
            self.imports.append("import pathlib")
        return [*lines, *_writing(self.example)]

    def _guarded(self, body: list[str]) -> list[str]:
        plan = self.plan
        if plan.exits and not (plan.expected or plan.reported or plan.refusals):
            body = self._may_exit(body)
        if plan.warning and not self.example.is_shell:
            self.imports.append("import warnings")
            name, message = plan.warning
            start = re.sub(r"[^\w ]", ".", message[:30])  # it is read as a pattern
            strict = (
                f'warnings.filterwarnings("error", {start!r}, {self._class(name) or "Warning"})'
            )
            body = _block("with warnings.catch_warnings():", [strict, *body])
        if plan.seconds and not self.example.is_shell:
            self.imports += ["import contextlib", "import signal"]
            self.helpers.append(_WITHIN)
            body = _block(f"with within({plan.seconds}):", body)
        return body

    def _may_exit(self, body: list[str]) -> list[str]:
        """With no `raise`, which the judge would take for an assertion on the result."""
        self.imports.append("import contextlib")
        self.helpers.append(_MAY_EXIT)
        return _block("with MayExit():", body)

    def _refusing(self, body: list[str], refusal: Refusal) -> list[str]:
        wanted = refusal.error
        if wanted != ANY_ERROR and self._class(wanted):
            raises = "self.assertRaises" if self.is_unittest else "pytest.raises"
            self.imports += [] if self.is_unittest else ["import pytest"]
            if not refusal.message:
                return _block(f"with {raises}({wanted}):", body)
            error = "caught.exception" if self.is_unittest else "caught.value"
            says_so = self._assertion(f"str({error})", "==", repr(refusal.message))
            return [*_block(f"with {raises}({wanted}) as caught:", body), says_so]
        kind, message = refusal.instead_of or ("", "")
        if wanted != ANY_ERROR:  # known only by name, as when the fix is to bring it in
            is_other = f"{wanted!r} not in [kind.__name__ for kind in type(error).__mro__]"
            is_other += f" or str(error) != {refusal.message!r}" if refusal.message else ""
        else:
            self.imports.append("import dis")
            self.helpers.append(_IS_SLIP)
            same = f"str(error).startswith({message!r})"
            if refusal.is_optional:  # a better message may begin as this one does
                same = f'str(error).partition("\\n")[0] == {message!r}'
            same = same if message else f"type(error).__name__ == {kind!r}"
            is_other = f"is_slip(error) or {same}" if kind else "is_slip(error)"
        lines = _block("try:", body)
        lines += _block("except Exception as error:", _block(f"if {is_other}:", ["raise"]))
        otherwise = _block("else:", ['raise AssertionError("It raises no error")'])
        return lines if refusal.is_optional else [*lines, *otherwise]

    def _class(self, name: str) -> str:
        """Its name, which is now imported, if there is such a class."""
        line = self.library.python_import(name, Use(True, frozenset()))
        if hasattr(builtins, name):  # the project may have its own, and then either will do
            return "" if line else name
        self.imports += [line] if line else []
        return name if line else ""

    def _steps(self, kept: dict[int, TopLevel]) -> list[str]:
        claims = {claim.steps.start: claim for claim in (*self.plan.expected, *self.plan.reported)}
        is_gathered = len(self.plan.reported) > 1 or self.plan.is_one_of
        lines = ["results = []"] if is_gathered else []
        others = []
        pending = dict(kept)
        while pending:
            number = min(pending)
            step = pending.pop(number)
            claim = claims.get(number)
            if refusal := next((r for r in self.plan.refusals if number in r.steps), None):
                inner = [step.code, *(pending.pop(n).code for n in refusal.steps if n in pending)]
                lines += self._refusing(inner, refusal)
                continue
            if claim is None and self.plan.warning and self.example.is_shell:
                warning = ": ".join(self.plan.warning)[:50]
                lines.append(self._assertion(repr(warning), "not in", step.code))
                continue
            if claim is None:
                lines.append(step.code)
                continue
            subject = step.expression
            if claim.form == "printed":
                self.imports += ["import contextlib", "import io"]
                inner = [step.code, *(pending.pop(n).code for n in claim.steps if n in pending)]
                inner = self._may_exit(inner) if self.plan.exits else inner
                lines.append(
                    'printed = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)'
                )
                lines += _block("with contextlib.redirect_stdout(printed):", inner)
                subject = "printed.buffer.getvalue().decode()"
            elif claim.form == "either":
                lines.append(f"result = {subject}")
                subject = "result"
            left, operator, right = _comparison(claim, subject)
            if is_gathered:
                lines.append(f"results.append({left})")
                others.append(right)
            elif self.plan.reported:
                lines.append(self._assertion(left, "is not" if operator == "is" else "!=", right))
            else:
                lines.append(self._assertion(left, operator, right))
        if self.plan.is_one_of:
            lines.append(self._assertion(others[0], "in", "results"))
        elif is_gathered:
            lines.append(self._assertion("results", "!=", f"[{', '.join(others)}]"))
        return lines or ["pass"]

    def _assertion(self, left: str, operator: str, right: str) -> str:
        if not self.is_unittest:
            return f"assert {left} {operator} {right}"
        methods = {
            "==": "Equal",
            "!=": "NotEqual",
            "is": "Is",
            "is not": "IsNot",
            "in": "In",
            "not in": "NotIn",
        }
        return f"self.assert{methods[operator]}({left}, {right})"


def _used_before_bound(code: str) -> set[str]:
    """Such as an import's name in `rows = rows()`. In a function it would have no value yet."""
    module = parse_python(code)
    used: set[str] = set()
    bound: set[str] = set()
    early: set[str] = set()
    for statement in module.body if module else ():
        nodes = [] if isinstance(statement, Definition) else list(ast.walk(statement))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        reads = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        binds = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        if isinstance(statement, ast.Assign):  # its value comes first
            targets = (n for target in statement.targets for n in ast.walk(target))
            early |= reads & binds & {n.id for n in targets if isinstance(n, ast.Name)} - bound
        binds |= {n.asname or n.name.partition(".")[0] for n in nodes if isinstance(n, ast.alias)}
        binds |= {statement.name} if isinstance(statement, Definition) else set()
        early |= used & binds - bound
        used |= reads
        bound |= binds
    return early


def _comparison(claim: Claim, subject: str) -> tuple[str, str, str]:
    if claim.form == "value":
        is_singleton = claim.text in ("True", "False", "None")
        return subject, "is" if is_singleton else "==", claim.text
    if claim.form == "either" and (spelled := _as_python_shows(claim.text)) != claim.text:
        return f"str({subject}).split()", "in", repr((claim.text.split(), spelled.split()))
    if claim.form == "either":
        return repr(claim.text.split()), "in", f"(str({subject}).split(), repr({subject}).split())"
    if claim.form == "repr":
        subject = f"repr({subject})"
    elif claim.form == "text" and not claim.is_text:
        subject = f"str({subject})"
    if claim.relation == "is the file":  # a block does not show how its last line ends
        return f'{subject}.rstrip("\\n")', "==", repr(claim.text)
    if claim.relation == "holds":
        return repr(claim.text), "in", subject
    if claim.relation == "holds the lines":
        return repr(claim.text), "in", f'"\\n" + {subject} + "\\n"'
    if claim.relation == "has the line":
        return repr(claim.text), "in", f"{subject}.splitlines()"
    if claim.relation == "has the words of":
        return f"{subject}.split()", "==", f"{claim.text!r}.split()"
    return f"{subject}.strip()" if claim.is_stripped else subject, "==", repr(claim.text)


def _as_python_shows(text: str) -> str:
    """`{"a": 1}` may be a dict or JSON, and there is no result yet to tell which."""
    try:
        return repr(ast.literal_eval(text)) if text.startswith(("[", "{", "(")) else text
    except (ValueError, SyntaxError, TypeError):
        return text


def _block(heading: str, body: list[str]) -> list[str]:
    return ["\n".join([heading, *(indented(code, "    ", "python") for code in body)])]
