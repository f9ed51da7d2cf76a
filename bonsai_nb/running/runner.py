"""Runs a check on a snapshot: a fresh copy, confined, bounded, reported test by test."""

import contextlib
import json
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from bonsai_nb.core import limits
from bonsai_nb.core.check import BUILD, COMMAND, RUNS, Check, Result
from bonsai_nb.core.config import Settings, require_trust
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.job import Job
from bonsai_nb.core.process import Completed
from bonsai_nb.core.project import Project
from bonsai_nb.core.secrets import known_secrets, redact
from bonsai_nb.core.snapshot import File, Files, fingerprint, read_file
from bonsai_nb.core.verdict import is_added
from bonsai_nb.running import added, evidence, node
from bonsai_nb.running import sandbox as sandboxes
from bonsai_nb.running.dependencies import Dependencies, show
from bonsai_nb.running.interpreter import PYTHON, Interpreter
from bonsai_nb.running.launch import Launcher, MissingProgram
from bonsai_nb.running.obstacles import obstacle
from bonsai_nb.running.reporters import Reporters, has_steps_after_tests
from bonsai_nb.running.results import Entry, Report, plain_text, to_result
from bonsai_nb.running.sandbox import Sandbox
from bonsai_nb.running.toolchains import Toolchain
from bonsai_nb.running.warm import WarmInterpreter
from bonsai_nb.running.workspace import Workspace

Watcher = Callable[[list[Entry]], bool]  # sees new report entries; True stops the run

PYTHON_SECONDS, SCRIPT_SECONDS, COMMAND_SECONDS = 10, 60, 600
DEFINES_TESTS = re.compile(r"^((async )?def test|class Test|class .*TestCase)", re.MULTILINE)
CHECK_FILE = "check_bonsai.py"
# One line, so that the check's own line numbers are off by no more than that.
_IMPORT_THE_CODE = (
    "globals().update({k: v for k, v in __bonsai_code__().items() "
    "if not k.startswith(('__', 'test', 'Test'))})\n"
)


class Runner:
    width = os.cpu_count() or 1  # runs at once

    def __init__(
        self,
        project: Project,
        main: str | None,
        check: Check,
        settings: Settings,
        foreign: bool = False,
        toolchain: Toolchain | None = None,
        issue: str = "",
    ):
        self.project, self.main, self.check, self.settings = project, main, check, settings
        self.issue = issue
        self.sandbox = Sandbox(sandboxes.choose(settings), settings, foreign)
        self.dependencies = (
            Dependencies(project, toolchain) if toolchain and toolchain.setup else None
        )
        self._launcher = Launcher(self.sandbox, Interpreter.of(None if foreign else project.folder))
        self._installed = project
        self._preparing = threading.Lock()
        self._secrets = [*known_secrets(project.withheld), settings.api_key]
        self._warm = WarmInterpreter() if check.setup else None

    @property
    def can_run(self) -> bool:
        return bool(self.check) or self._python_main is not None

    @property
    def has_harness(self) -> bool:
        """Whether pytest or unittest may be what runs the tests."""
        return bool(self.check.argv or DEFINES_TESTS.search(self.check.source))

    @cached_property
    def is_chain(self) -> bool:
        return has_steps_after_tests(self.check.argv, self.project.files)

    @property
    def seconds(self) -> float:
        is_small = self.check.source and not self.project.whole and not self.check.setup
        usual = COMMAND_SECONDS if self.check.source or self.check.argv else SCRIPT_SECONDS
        return self.settings.timeout or (PYTHON_SECONDS if is_small else usual)

    @cached_property
    def environment(self) -> str:
        """Results from another environment are stale, and the session runs them again."""
        packages = (
            self.dependencies.folder.name
            if self.dependencies
            else self._launcher.interpreter.packages()
        )
        grants = self.settings.model_dump_json(include={"network", "read", "write", "env"})
        bounds = (self.seconds, self.settings.memory_mb, self.sandbox.kind, self.sandbox.foreign)
        return fingerprint(packages, self.project.surroundings(), grants, bounds, self.issue)

    @property
    def trust_subject(self) -> str:
        return self.project.origin or str(self.project.folder or self.check.digest)

    def prepare(self, job: Job) -> None:
        """Asks for consent where it is needed, and installs the dependencies, once."""
        question, dependencies = "", self.dependencies
        if self.sandbox.kind == "none":
            question = (
                "Neither bubblewrap nor Landlock works here, so the code and every change to it "
                "would run with all your permissions. Run them anyway?"
            )
        elif dependencies:
            question = (
                f"Testing {self.trust_subject} means installing its dependencies, which runs its "
                f"code, confined but with the network on (`{show(dependencies.toolchain.setup[-1])}`). "
                "Do you trust it?"
            )
        elif self.project.origin:
            question = f"Testing {self.trust_subject} runs its code, confined. Do you trust it?"
        if question:
            require_trust(self.trust_subject, question)
        with self._preparing:
            if dependencies and not self._launcher.installation:
                dependencies.prepare(self.sandbox, job)
                self._installed = dependencies.installed()
                interpreter = Interpreter.of(dependencies.folder)
                self._launcher = Launcher(
                    self.sandbox, interpreter, dependencies.folder, dependencies.variables
                )

    def launcher(self, job: Job) -> tuple[Launcher, Project]:
        """For commands other than the check: how to start them, and the project as installed."""
        self.prepare(job)
        return self._launcher, self._installed

    def run(
        self, snapshot: Files, job: Job, seconds: float | None = None, suite: Result | None = None
    ) -> Result:
        """Runs the check unless `suite` is its result already, and then each added test file."""
        paths = sorted(filter(is_added, snapshot))
        files = {path: snapshot[path] for path in snapshot if path not in paths}
        result = (
            suite.only(lambda test: not is_added(test))
            if suite
            else self.attempt(files, job, seconds)[0]
        )
        for path in paths:
            result = result.joined(self.run_added(snapshot, path, job, seconds))
        return result

    def run_added(self, files: Files, path: str, job: Job, seconds: float | None = None) -> Result:
        try:
            result, entries = self.attempt(files, job, seconds, {"trace": True}, alone=path)
        except MissingProgram as error:
            return Result({path: "error"}, {path: str(error)}, environment=self.environment)
        doubts = {
            added.own_name(path, test): why
            for test in result.named("failed")
            if test not in (COMMAND, BUILD)
            if (why := evidence.doubt(test, path, result, entries, files, self.issue))
        }
        return replace(added.as_added(path, result, entries, files), doubts=doubts)

    def attempt(
        self,
        files: Files,
        job: Job,
        seconds: float | None = None,
        task: Mapping[str, Any] = {},
        watch: Watcher | None = None,
        alone: str | None = None,
    ) -> tuple[Result, list[Entry]]:
        """One run. `task` is passed to the probe. `alone` is a test file to run in its place."""
        self.prepare(job)
        task = {"main": self._python_main, "check": self.check.source, "name": RUNS, **task}
        argv: Sequence[str] = () if alone else self.check.argv
        if alone and (self.project.whole or not alone.endswith(".py")):
            argv = added.command_for(alone, files, self.check.argv)
        elif alone:
            task |= {"pytest": [alone], "preload": True}
        elif DEFINES_TESTS.search(self.check.source):
            task["pytest"] = [CHECK_FILE]
            files = {**files, CHECK_FILE: File((_IMPORT_THE_CODE + self.check.source).encode())}

        with self._workspace(files, job) as workspace:
            task_file = workspace.scratch / f"task-{time.monotonic_ns()}"
            report = Report(task_file.with_suffix(".report"))
            task |= {"report": str(report.path), "warm": bool(self._warm)}
            task_file.write_text(json.dumps(task))

            def until() -> bool:
                return bool(watch and watch(report.read_new()))

            def scrub(text: str) -> str:
                return self.scrub(text, workspace)

            started = time.monotonic()
            built = (
                self._execute(self.check.build, workspace, self.seconds, job)
                if self.check.build
                else None
            )
            reporters = Reporters(argv, files, workspace)
            if self._warm:
                done = self._warm.perform(
                    task_file, seconds or self.seconds, job, self._memory, until
                )
            else:
                env = node.variables(argv, files, report.path, "trace" in task)
                env |= {"BONSAI_TASK": str(task_file)} if argv else {}
                command = reporters.argv or [PYTHON, "-m", "bonsai_probe", str(task_file)]
                done = self._execute(
                    command, workspace, seconds or self.seconds, job, env, until, reporters.on_line
                )
            milliseconds = int((time.monotonic() - started) * 1000)
            last = report.read_new()
            if watch:
                watch(last)
            if not any("test" in entry for entry in report.entries):
                report.entries += reporters.entries()
            report.entries += node.traced(report.path, files, workspace)
            result = to_result(report.entries, done, scrub, built)
            obstacles = self._obstacles(result, workspace)
        facts: dict[str, Any] = {"environment": self.environment, "confinement": str(self.sandbox)}
        return replace(
            result, milliseconds=milliseconds, obstacles=obstacles, **facts
        ), report.entries

    def _execute(
        self,
        argv: Sequence[str],
        workspace: Workspace,
        seconds: float,
        job: Job,
        env: Mapping[str, str] = {},
        until: Callable[[], bool] = bool,
        on_line: Callable[[bytes], None] | None = None,
    ) -> Completed:
        with self._launcher.start(argv, workspace, env, on_line) as child:
            child.send(b"", close=True)
            ending, exit_code = child.wait(seconds, job, self._memory, until), child.exit_code
        output = child.take_output()
        if exit_code == 1 and output.startswith("bwrap: "):
            raise CheckError(f"The sandbox could not start the check. {output.strip()}")
        return Completed(ending, exit_code, output)

    @property
    def _memory(self) -> int:
        return self.settings.memory_mb * limits.MB

    @property
    def _python_main(self) -> str | None:
        return self.main if self.main and self.main.endswith(".py") else None

    @contextlib.contextmanager
    def _workspace(self, files: Files, job: Job) -> Iterator[Workspace]:
        def make() -> Workspace:
            mounted = self.project.whole and self.sandbox.kind == "bubblewrap"
            return Workspace(self._installed, {**self._granted_credentials(), **files}, mounted)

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
        argv = [PYTHON, "-m", "bonsai_probe", str(ready), str(setup)]
        child = self._warm.adopt(self._launcher.start(argv, workspace), workspace)
        try:
            ending = child.wait(max(self.seconds, COMMAND_SECONDS), job, self._memory, ready.exists)
            if not ready.exists():
                child.end()
                output = self.scrub(child.take_output(), workspace)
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

    def scrub(self, text: str, workspace: Workspace) -> str:
        """Paths become relative, so that two runs of one snapshot read the same."""
        for folder in (workspace.inside, workspace.copy):
            text = text.replace(f"file://{folder}/", "").replace(f"{folder}{os.sep}", "")
            text = text.replace(str(folder), ".")
        text = text.replace(str(workspace.scratch), "<scratch>")
        return redact(plain_text(text), self._secrets)

    def _obstacles(self, result: Result, workspace: Workspace) -> dict[str, str]:
        outputs = {COMMAND: result.output, BUILD: result.build_output}
        messages = {
            test: outputs.get(test) or result.messages.get(test, "")
            for test in result.failing[:200]
        }
        found = {test: obstacle(text, self.sandbox, workspace) for test, text in messages.items()}
        return {test: why for test, why in found.items() if why}
