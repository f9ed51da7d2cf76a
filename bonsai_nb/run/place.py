"""The one way to run code: some files and a command in, an observation out."""

import contextlib
import json
import os
import re
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Protocol, Self

from bonsai_nb.analysis.failures import ROOT
from bonsai_nb.core import limits
from bonsai_nb.core.check import BUILD, COMMAND
from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.job import Job
from bonsai_nb.core.process import HEAD_BYTES, TAIL_BYTES, Child, Completed, OnLine
from bonsai_nb.core.project import Project
from bonsai_nb.core.secrets import Secrets
from bonsai_nb.core.snapshot import Files
from bonsai_nb.core.walk import is_shared_folder
from bonsai_nb.run import caches, coverage, docker
from bonsai_nb.run.commands import Command
from bonsai_nb.run.denials import Denials
from bonsai_nb.run.interpreter import PYTHON, Interpreter, our_pytest
from bonsai_nb.run.messages import ProbeLog, Tested
from bonsai_nb.run.nesting import outer_settings
from bonsai_nb.run.observation import Aspect, Observation, observe_tests, plain_text
from bonsai_nb.run.obstacles import Denial
from bonsai_nb.run.reporters import Reporters
from bonsai_nb.run.sandbox import PROBE, Sandbox, choose
from bonsai_nb.run.watch import Listener, Watch
from bonsai_nb.run.workspace import Workspace, borrowed

# Given a task's file and a reason to stop early, performs the task in a process that exists already.
Performer = Callable[[Path, Callable[[Child], bool]], Completed]

_LONG_OUTPUT = (100_000, 300_000)  # where it is all that we know of a run
_WANTED_LINES = 20


class MissingProgram(CheckError):
    def __init__(self, program: str):
        advice = "Give a command as a list of words." if " " in program else ""
        super().__init__(f"Cannot run the check: no program {program!r} was found.", advice)
        self.program = program

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return MissingProgram, (self.program,)


class Runs(Protocol):
    """A place, or one that is kept warm, or one on another machine."""

    def run(
        self, files: Files, command: Command, job: Job, observe: Collection[Aspect] = ()
    ) -> Observation: ...


@dataclass(frozen=True)
class Place:
    """All that a run needs besides its files and its command. It can be sent to another machine."""

    project: Project  # with no folder, the copy is never shown at the original's path
    sandbox: Sandbox
    interpreter: Interpreter
    secrets: Secrets = field(default_factory=Secrets)
    installation: Path | None = None  # where we installed the dependencies, if we did
    is_set_up: bool = False  # it installs them, and so fills the real caches
    variables: Mapping[str, str] = field(default_factory=dict)
    readable: tuple[Path, ...] = ()  # even in a hidden folder
    directory: str = ""  # to run in, from the project's root
    in_container: bool = False
    # As whoever is handed the files would run them: none of our hooks, and nothing redacted.
    plain: bool = False
    original: Path | None = None  # a folder that is to be out of sight
    paths: Mapping[str, Sequence[str]] = field(default_factory=dict)  # variables that led into it

    @classmethod
    def of(cls, project: Project, settings: Settings, foreign: bool = False) -> Self:
        interpreter = Interpreter.of(None if foreign else project.folder)
        outer = outer_settings(project.folder) if project.folder and project.whole else ()
        sandbox = Sandbox(choose(settings), settings, foreign, blanked=outer)
        return cls(project, sandbox, interpreter)

    def as_stranger(self) -> Self:
        """For code that the user did not write: it loses the home folder and the environment."""
        return replace(self, sandbox=replace(self.sandbox, foreign=True))

    def hiding(self, original: Path) -> Self:
        masked = () if is_shared_folder(original) else (original,)
        return replace(self, original=original, sandbox=replace(self.sandbox, masked=masked))

    @property
    def memory(self) -> int:
        return self.sandbox.settings.memory_mb * limits.MB

    def run(
        self,
        files: Files,
        command: Command,
        job: Job,
        observe: Collection[Aspect] = (),
        listener: Listener | None = None,
    ) -> Observation:
        with self.holding({**files, **command.files}, observe) as workspace:
            return self.run_in(workspace, files, command, job, observe, listener)

    @contextlib.contextmanager
    def holding(self, files: Files, observe: Collection[Aspect] = ()) -> Iterator[Workspace]:
        """For a caller that wants to look at what a run left."""
        with borrowed() as workspace:
            self.fill(workspace, files, observe)
            yield workspace

    def fill(self, workspace: Workspace, files: Files, observe: Collection[Aspect] = ()) -> None:
        can_mount = self.sandbox.kind == "bubblewrap" and not self.in_container
        workspace.show(self.project, can_mount and self.project.has_own_path, self.directory)
        workspace.hold(files, watch_reads="reads" in observe)

    def run_in(
        self,
        workspace: Workspace,
        files: Files,
        command: Command,
        job: Job,
        observe: Collection[Aspect] = (),
        listener: Listener | None = None,
        perform: Performer | None = None,
    ) -> Observation:
        """Runs in a workspace that holds `files` already."""
        started = time.monotonic()
        traces = workspace.scratch / "traces"
        built = None
        if command.build:
            built = self._execute(Command(command.build, command.seconds), workspace, job)
        if "lines" in observe:
            traces.mkdir(exist_ok=True)
            command = replace(
                command,
                argv=tuple(coverage.with_tracer(self._words(command.argv))) if command.argv else (),
                variables={**command.variables, **coverage.variables(traces)},
                task={**command.task, "trace": str(traces)},
            )
        if "tests" in observe and "denied" in observe and not command.task.get("screen"):
            command = replace(command, task={**command.task, "witness": asdict(command.watching)})
        if "values" in observe:
            command = replace(command, task={**command.task, "values": True})
        if "tests" in observe:
            seen = self._test(workspace, files, command, job, built, listener, perform)
        else:
            done = self._execute(command, workspace, job)
            seen = Observation(done.exit_code, done.output, done.ending)
        seen = replace(
            seen,
            seconds=time.monotonic() - started,
            build_output=built.output if built else "",
            interpreter=self.interpreter.behind(command.argv[0] if command.argv else PYTHON),
        )
        if "lines" in observe:
            seen = replace(seen, coverage=coverage.read_coverage(traces, files, workspace.inside))
        if "reads" in observe:
            reads = workspace.reads()
            seen = replace(seen, reads=reads and reads & files.keys())
        seen = seen.rewritten(partial(self.scrubbed, workspace))
        if "denied" in observe:
            seen = replace(seen, denied=self._denied(seen, workspace))
        return seen

    def start(
        self,
        command: Command,
        workspace: Workspace,
        on_line: OnLine | None = None,
    ) -> Child:
        env = self._environment(workspace, command.variables)
        argv = self._confined(command.argv, workspace, env)
        kept = _LONG_OUTPUT if self.plain else (HEAD_BYTES, TAIL_BYTES)
        try:
            return Child(argv, workspace.copy / self.directory, env, on_line, kept)
        except OSError as error:
            raise CheckError(f"Cannot start {command.argv[0]}: {error.strerror}.") from None

    def redacted(self, text: str) -> str:
        return text if self.plain else self.secrets.redact(text)

    # One process

    def _test(
        self,
        workspace: Workspace,
        files: Files,
        command: Command,
        job: Job,
        built: Completed | None,
        listener: Listener | None,
        perform: Performer | None,
    ) -> Observation:
        task = workspace.scratch / f"task-{uuid.uuid4().hex[:8]}"
        report = ProbeLog(task.with_suffix(".report"))
        with task.open("x") as stream:
            whole = {**command.task, "report": str(report.path), "warm": bool(perform)}
            stream.write(json.dumps(whole))  # many times faster than `json.dump`
        reporters = Reporters(
            command.argv, files, workspace, report.path, self.interpreter.search_path
        )
        hooks = {"BONSAI_TASK": str(task), **reporters.variables} if command.argv else {}
        if "witness" in command.task and command.argv:
            options = hooks.get("NODE_OPTIONS", os.environ.get("NODE_OPTIONS", ""))
            preload = json.dumps(str(PROBE / "node_witness.cjs"), ensure_ascii=False)
            hooks |= {"BONSAI_WITNESS": str(task), "NODE_OPTIONS": f"{options} --require {preload}"}
        argv = tuple(reporters.argv or [PYTHON, "-m", "bonsai_probe", str(task)])
        command = replace(command, argv=argv, variables={**command.variables, **hooks})
        with contextlib.closing(Watch(report, job, self.redacted, listener)) as watch:
            if perform:
                done = perform(task, watch.has_seen_enough)
            else:
                done = self._execute(
                    command, workspace, job, watch.has_seen_enough, reporters.on_line
                )
        messages = report.messages
        if not any(isinstance(message, Tested) for message in messages):
            messages += reporters.messages()
        return observe_tests(messages, done, built)

    def _execute(
        self,
        command: Command,
        workspace: Workspace,
        job: Job,
        until: Callable[[Child], bool] = lambda child: False,
        on_line: OnLine | None = None,
    ) -> Completed:
        if self.in_container:
            return docker.run(command.argv[-1], workspace, self.sandbox.settings, job)
        wanted: list[str] = []

        def keep_wanted(data: bytes) -> None:
            line = data[:10_000].decode(errors="replace")
            if len(wanted) < _WANTED_LINES and re.search(command.wanted, line):
                wanted.append(line)

        with self.start(command, workspace, keep_wanted if command.wanted else on_line) as child:
            child.send(command.stdin, close=True)
            ending = child.wait(
                command.seconds, job, self.memory, partial(until, child), command.cpu_seconds
            )
            exit_code = child.exit_code
        output = child.take_output()
        if exit_code == 1 and output.startswith("bwrap: ") and not self.plain:
            raise CheckError("The sandbox could not start the check.", output.strip())
        lost = [line for line in wanted if line not in output]
        return Completed(ending, exit_code, "\n".join([*lost, output]))

    @property
    def _caches(self) -> dict[str, Path | None]:
        if self.is_set_up:
            return {}
        return caches.originals(self.project.files, self.variables, self.sandbox.foreign)

    def _words(self, argv: Sequence[str]) -> list[str]:
        return [self.interpreter.python if word == PYTHON else word for word in argv]

    def _confined(
        self, argv: Sequence[str], workspace: Workspace, env: Mapping[str, str]
    ) -> list[str]:
        folder, words = self.project.folder, self._words(argv)
        if folder and not workspace.mounted:
            words = [_in_copy(word, folder, workspace.copy) for word in words]

        places = [workspace.copy / self.directory, folder] if os.path.dirname(words[0]) else [None]
        found = (
            shutil.which(place / words[0] if place else words[0], path=env["PATH"])
            for place in places
        )
        program = next(filter(None, found), None)
        if program is None:
            raise MissingProgram(words[0])
        if sys.platform == "win32":  # which would search our own PATH, and miss npm.cmd
            words[0] = str(program)
        given = [*words, *env.get("PYTHONPATH", "").split(os.pathsep)]
        needs = [Path(word) for word in given if os.path.isabs(word) and os.path.exists(word)]
        needs += [*self.interpreter.needs(Path(program)), *self.readable]
        needs += filter(None, [self.installation, *self._caches.values()])
        # An editable install or an entry of PATH must not uncover what is masked.
        masked, linked = set(self.sandbox.masked), {PROBE, *self.project.links.values()}
        if masked:
            lineages = [(path, {path, *path.parents}) for path in needs]
            needs = [path for path, up in lineages if not up & masked or up & linked]
        return self.sandbox.wrap(words, workspace, needs)

    def _environment(self, workspace: Workspace, more: Mapping[str, str]) -> dict[str, str]:
        """As near to the user's own shell as confinement allows."""
        env = self.sandbox.environment(workspace) | {
            "PWD": str(workspace.inside / self.directory),
            "UV_CACHE_DIR": str(workspace.tmp / "uv"),
            # pnpm would install again, as the copy is newer than its packages.
            "pnpm_config_verify_deps_before_run": "false",
            **self.variables,
            "PATH": self.interpreter.search_path,
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        if sys.platform == "win32":  # where a pipe has a legacy code page, and print("→") raises
            env["PYTHONIOENCODING"] = "utf-8"
        env |= caches.stand_ins(self._caches, workspace.tmp)
        for name, inner in self.paths.items():
            ours = [str(workspace.inside / path) for path in inner]
            env[name] = os.pathsep.join([*ours, *self._outside_original(env.get(name, ""))])
        env |= more
        if not self.plain or "BONSAI_LINES" in env:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(PROBE), env.get("PYTHONPATH")]))
            env["BONSAI_COPY"] = str(workspace.inside)
        return env if self.plain else env | self._hooks(workspace, env)

    def _hooks(self, workspace: Workspace, env: Mapping[str, str]) -> dict[str, str]:
        sources = [workspace.inside / "src", workspace.inside] if self.project.whole else []
        originals = [self.project.folder, self.installation and self.installation / "copy"]
        hooks = {
            "PYTHONUNBUFFERED": "1",
            "PYTHONHASHSEED": env.get("PYTHONHASHSEED", "0"),
            "BONSAI_ORIGINALS": os.pathsep.join(map(str, filter(None, originals))),
            "BONSAI_SOURCES": os.pathsep.join(map(str, sources)),
        }
        if self.interpreter.source != "ours" and (ours := our_pytest()):
            hooks["BONSAI_PYTEST"] = ours
        if "BONSAI_TASK" in env:
            plugins = [env.get("PYTEST_PLUGINS"), "bonsai_probe.pytest_hook"]
            hooks["PYTEST_PLUGINS"] = ",".join(filter(None, plugins))
        return hooks

    def _outside_original(self, value: str) -> Iterator[str]:
        for entry in filter(None, value.split(os.pathsep)):
            lineage = {Path(entry), *Path(entry).parents}
            if self.original not in lineage or lineage & set(self.project.links.values()):
                yield entry

    # Reading it

    def scrubbed(self, workspace: Workspace, text: str) -> str:
        """Two runs of the same files must read the same, wherever they were."""
        text = plain_text(text)
        root, within = (ROOT, f"{ROOT}/") if self.plain else (".", "")
        if self.plain:
            for name, path in self.project.links.items():
                for seen_at in (workspace.scratch / "packages" / name, path):
                    text = text.replace(f"{seen_at}/", f"{within}{name}/")
            text = text.replace(f"{sys.base_prefix}/lib/", "<lib>/")
            text = text.replace(str(workspace.tmp), "<tmp>").replace(f"file://{ROOT}", ROOT)
        for folder in (workspace.inside, workspace.copy):
            for spelling in (f"{folder.as_uri()}/", f"file://{folder}/", f"{folder}{os.sep}"):
                text = text.replace(spelling, within)
            text = text.replace(str(folder), root)
        return self.redacted(text.replace(str(workspace.scratch), "<scratch>"))

    def _denied(self, seen: Observation, workspace: Workspace) -> dict[str, Denial]:
        outputs = {COMMAND: seen.output, BUILD: seen.build_output}
        if self.plain:
            outputs[COMMAND] = seen.output.replace(ROOT, str(self.project.folder))
        failing = seen.failing[:200] if seen.tests else [COMMAND]
        texts = {test: outputs.get(test) or seen.messages.get(test, "") for test in failing}
        denials = Denials(seen.witnessed, self.sandbox, workspace)
        errors = {stack.test: stack.type for stack in seen.stacks}
        found = {
            test: denials.of_failure(test, text, errors.get(test)) for test, text in texts.items()
        }
        found |= {
            test: denials.of_skip(test) for test, end in seen.tests.items() if end == "skipped"
        }
        return {test: denial for test, denial in found.items() if denial}


def _in_copy(word: str, folder: Path, copy: Path) -> str:
    """An absolute path into the project would run the original."""
    twin = Path(word.replace(str(folder), str(copy), 1))
    is_copied = copy in (twin, *twin.parents) and twin.parent.resolve() == twin.parent
    exists = os.path.exists(str(twin).partition("::")[0])
    return str(twin) if os.path.isabs(word) and is_copied and exists else word
