"""Runs a check on a snapshot: a fresh copy, confined, bounded, reported test by test."""

import contextlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bonsai_nb.core import limits, process
from bonsai_nb.core.check import COMMAND, RUNS, Check, Result
from bonsai_nb.core.config import Settings, is_trusted
from bonsai_nb.core.errors import CheckError, ConsentError
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.secrets import known_secrets, redact
from bonsai_nb.core.snapshot import File, fingerprint, read_file
from bonsai_nb.core.verdict import is_added
from bonsai_nb.running import node
from bonsai_nb.running import sandbox as sandboxes
from bonsai_nb.running.interpreter import Interpreter
from bonsai_nb.running.obstacles import obstacle
from bonsai_nb.running.results import Entry, Report, plain_text, to_result
from bonsai_nb.running.sandbox import PROBE, Sandbox
from bonsai_nb.running.warm import WarmInterpreter
from bonsai_nb.running.workspace import Workspace

Files = Mapping[str, File]
Watcher = Callable[[list[Entry]], bool]  # sees new report entries; True stops the run

PYTHON_SECONDS, COMMAND_SECONDS = 10, 300
_DEFINES_TESTS = re.compile(r"^((async )?def test|class Test|class .*TestCase)", re.MULTILINE)
_CHECK_FILE = "check_bonsai.py"
# One line, so that the check's own line numbers are off by no more than that.
_IMPORT_THE_CODE = (
    "globals().update({k: v for k, v in __bonsai_code__().items() "
    "if not k.startswith(('__', 'test', 'Test'))})\n"
)


class Runner:
    def __init__(
        self,
        project: Project,
        main: str | None,
        check: Check,
        settings: Settings,
        foreign: bool = False,
    ):
        self.project, self.main, self.check, self.settings = project, main, check, settings
        self.sandbox = Sandbox(sandboxes.choose(settings), settings, foreign)
        self.interpreter = Interpreter.of(None if foreign else project.folder)
        self._secrets = [*known_secrets(project.withheld), settings.api_key]
        self._warm = WarmInterpreter() if check.setup else None

    @property
    def can_run(self) -> bool:
        return bool(self.check) or self._python_main is not None

    @property
    def has_harness(self) -> bool:
        """Whether pytest or unittest may be what runs the tests."""
        return bool(self.check.argv or _DEFINES_TESTS.search(self.check.source))

    @property
    def seconds(self) -> float:
        is_small = self.check.source and not self.project.whole and not self.check.setup
        return self.settings.timeout or (
            PYTHON_SECONDS if is_small else COMMAND_SECONDS if self.check else 60
        )

    @cached_property
    def environment(self) -> str:
        """Results from another environment are stale, and the session runs them again."""
        grants = self.settings.model_dump_json(include={"network", "read", "write", "env"})
        bounds = (self.seconds, self.settings.memory_mb, self.sandbox.kind, self.sandbox.foreign)
        return fingerprint(self.interpreter.packages(), self.project.surroundings(), grants, bounds)

    @property
    def trust_subject(self) -> str:
        return str(self.project.folder) if self.project.folder else self.check.digest

    def require_consent(self) -> None:
        if self.sandbox.kind == "none" and not is_trusted(self.trust_subject):
            raise ConsentError(
                "Neither bubblewrap nor Landlock works here, so the code and every change to it "
                "would run with all your permissions. Run them anyway?",
                "Say so once with trust=True, or --trust on the command line.",
                "trust",
                self.trust_subject,
            )

    def run(self, snapshot: Files, job: Job, seconds: float | None = None) -> Result:
        """Runs the check, and then apart from it any tests that the Tests activity added."""
        added = sorted(filter(is_added, snapshot))
        files = {path: snapshot[path] for path in snapshot if path not in added}
        result = self.attempt(files, job, seconds)[0]
        if not added:
            return result
        more, entries = self.attempt(snapshot, job, seconds, {"trace": True}, tests=added)
        covered: dict[str, set[int]] = {}
        for entry in entries:
            is_in_test = entry.get("traced")  # rather than on import
            for path, lines in entry["lines"].items() if is_in_test else ():
                covered.setdefault(path, set()).update(lines)
        rename = {COMMAND: added[-1]}
        return replace(
            result,
            tests=result.tests | {rename.get(n, n): end for n, end in more.tests.items()},
            messages=result.messages | {rename.get(n, n): why for n, why in more.messages.items()},
            ending=more.ending if result.ending == "finished" else result.ending,
            output=result.output + more.output,
            milliseconds=result.milliseconds + more.milliseconds,
            covered={p: sorted(lines) for p, lines in covered.items() if p in files},
        )

    def attempt(
        self,
        files: Files,
        job: Job,
        seconds: float | None = None,
        task: Mapping[str, Any] = {},
        watch: Watcher | None = None,
        tests: list[str] | None = None,
    ) -> tuple[Result, list[Entry]]:
        """One run. `task` is passed to the probe, and `tests` are run in place of the check."""
        self.require_consent()
        task = {"main": self._python_main, "check": self.check.source, "name": RUNS, **task}
        argv = () if tests else self.check.argv
        if tests and not tests[0].endswith(".py"):
            argv = ("node", "--test", *tests)
        elif tests:
            task |= {"pytest": tests, "preload": True}
        elif _DEFINES_TESTS.search(self.check.source):
            task["pytest"] = [_CHECK_FILE]
            files = {**files, _CHECK_FILE: File((_IMPORT_THE_CODE + self.check.source).encode())}

        with self._workspace(files, job) as workspace:
            task_file = workspace.scratch / f"task-{time.monotonic_ns()}"
            report = Report(task_file.with_suffix(".report"))
            task |= {"report": str(report.path), "warm": bool(self._warm)}
            task_file.write_text(json.dumps(task))

            def until() -> bool:
                return bool(watch and watch(report.read_new()))

            bounds = (seconds or self.seconds, job, self.settings.memory_mb * limits.MB, until)
            started = time.monotonic()
            if self._warm:
                done = self._warm.perform(task_file, *bounds)
            else:
                probe = [self.interpreter.python, "-m", "bonsai_probe", str(task_file)]
                env = node.variables(argv, files, report.path, "trace" in task)
                env |= {"BONSAI_TASK": str(task_file)} if argv else {}
                with self._start(list(argv or probe), workspace, env) as child:
                    child.send(b"", close=True)
                    ending, exit_code = child.wait(*bounds), child.exit_code
                done = process.Completed(ending, exit_code, child.take_output())
            milliseconds = int((time.monotonic() - started) * 1000)
            last = report.read_new()
            if watch:
                watch(last)
            report.entries += node.traced(report.path, files, workspace)
            result = to_result(report.entries, done, lambda text: self._scrub(text, workspace))
            if done.exit_code == 1 and done.output.startswith("bwrap: "):
                raise CheckError(f"The sandbox could not start the check. {result.output.strip()}")
            obstacles = self._obstacles(result, workspace)
        facts: dict[str, Any] = {"environment": self.environment, "confinement": str(self.sandbox)}
        return replace(
            result, milliseconds=milliseconds, obstacles=obstacles, **facts
        ), report.entries

    @property
    def _python_main(self) -> str | None:
        return self.main if self.main and self.main.endswith(".py") else None

    @contextlib.contextmanager
    def _workspace(self, files: Files, job: Job) -> Iterator[Workspace]:
        def make() -> Workspace:
            mounted = self.project.whole and self.sandbox.kind == "bubblewrap"
            return Workspace(self.project, {**self._granted_credentials(), **files}, mounted)

        if self._warm is None:
            with make() as workspace:
                yield workspace
            return
        with self._warm.lock:
            if not self._warm.is_alive:
                self._warm_up(make(), job)
            yield self._warm.reset(files)

    def _warm_up(self, workspace: Workspace, job: Job) -> None:
        assert self._warm
        setup, ready = workspace.scratch / "setup", workspace.scratch / "ready"
        setup.write_text(json.dumps(self.check.setup))
        argv = [self.interpreter.python, "-m", "bonsai_probe", str(ready), str(setup)]
        child = self._warm.adopt(self._start(argv, workspace), workspace)
        memory = self.settings.memory_mb * limits.MB
        try:
            ending = child.wait(max(self.seconds, COMMAND_SECONDS), job, memory, ready.exists)
            if not ready.exists():
                child.end()
                output = self._scrub(child.take_output(), workspace)
                problem = "failed" if ending == "finished" else ending
                why = obstacle(output, self.sandbox, workspace)
                raise CheckError(why or f"The earlier cells {problem} when run again:\n{output}")
            workspace.save()
        except BaseException:
            self._warm.close()
            raise

    def _granted_credentials(self) -> Files:
        granted = {path.expanduser().resolve() for path in self.settings.read}
        return {
            path.relative_to(self.project.folder).as_posix(): file
            for path in self.project.withheld
            if self.project.folder and path.resolve() in granted and path.is_file()
            if (file := read_file(path.resolve()))
        }

    def _start(
        self, argv: list[str], workspace: Workspace, more: Mapping[str, str] = {}
    ) -> process.Child:
        env = {**self.sandbox.environment(workspace), **more}
        sources = [workspace.inside / "src", workspace.inside] if self.project.whole else []
        inherited = env.get("PYTHONPATH", "").split(os.pathsep)
        env |= {
            "PATH": self.interpreter.search_path,
            "PYTHONPATH": os.pathsep.join(filter(None, [str(PROBE), *inherited])),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUNBUFFERED": "1",
            "PYTHONHASHSEED": env.get("PYTHONHASHSEED", "0"),
            "BONSAI_COPY": str(workspace.inside),
            "BONSAI_ORIGINAL": str(self.project.folder or ""),
            "BONSAI_SOURCES": os.pathsep.join(map(str, sources)),
        }
        if "BONSAI_TASK" in env:
            plugins = [env.get("PYTEST_PLUGINS"), "bonsai_probe.pytest_hook"]
            env["PYTEST_PLUGINS"] = ",".join(filter(None, plugins))
        if self.project.folder and not workspace.mounted:
            argv = [self._in_copy(word, workspace) for word in argv]

        name = str(workspace.copy / argv[0]) if os.sep in argv[0] else argv[0]
        original = str(self.project.folder / argv[0]) if self.project.folder else name
        program = shutil.which(name, path=env["PATH"]) or (
            os.sep in name and shutil.which(original)
        )
        if not program:
            advice = " Give a command as a list of words." if " " in argv[0] else ""
            raise CheckError(f"Cannot run the check: no program {argv[0]!r} was found.{advice}")
        named = [Path(word) for word in argv if os.path.isabs(word) and os.path.exists(word)]
        needs = [PROBE, *self.interpreter.needs(Path(program)), *named]
        needs += [Path(entry) for entry in inherited if os.path.isabs(entry)]
        return process.Child(self.sandbox.wrap(argv, workspace, needs), workspace.copy, env)

    def _in_copy(self, word: str, workspace: Workspace) -> str:
        """An absolute path into the project would run the original."""
        twin = Path(word.replace(str(self.project.folder), str(workspace.copy), 1))
        is_copied = workspace.copy in (twin, *twin.parents) and twin.parent.resolve() == twin.parent
        exists = os.path.exists(str(twin).partition("::")[0])
        return str(twin) if os.path.isabs(word) and is_copied and exists else word

    def _scrub(self, text: str, workspace: Workspace) -> str:
        """Paths become relative, so that two runs of one snapshot read the same."""
        for folder in (workspace.inside, workspace.copy):
            text = text.replace(f"{folder}{os.sep}", "").replace(str(folder), ".")
        text = text.replace(str(workspace.scratch), "<scratch>")
        return redact(plain_text(text), self._secrets)

    def _obstacles(self, result: Result, workspace: Workspace) -> dict[str, str]:
        found = {}
        for test in result.failing[:200]:
            message = result.output if test == COMMAND else result.messages.get(test, "")
            if why := obstacle(message, self.sandbox, workspace):
                found[test] = why
        return found
