"""From the best draft to a reproduction that a stranger can run, verified before it is written."""

import os
import platform
import posixpath
import re
import shutil
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from bonsai_nb.core import controls, process
from bonsai_nb.core.errors import BonsaiError, CheckError
from bonsai_nb.core.snapshot import LINKED, File, Files
from bonsai_nb.languages.outline import CELLS
from bonsai_nb.reducer import cell_script, managers, portable, pythons
from bonsai_nb.reducer.export import leaks, snippet, write
from bonsai_nb.reducer.export.manifest import Manifest, read_reproduction
from bonsai_nb.reducer.export.verify import FreshRuns, Local
from bonsai_nb.reducer.inventory import globs
from bonsai_nb.reducer.oracle import ANY, Oracle
from bonsai_nb.reducer.result import Reduction, Verification, size_text
from bonsai_nb.reducer.search.problem import Problem
from bonsai_nb.reducer.task import Task
from bonsai_nb.run.interpreter import PYTHON

_EVERYONES = {"PATH", "HOME", "PWD", "USER", "SHELL", "TERM", "TMPDIR", "LANG", "_"}


class Reproduction:
    def __init__(
        self,
        task: Task,
        problem: Problem,
        result: Reduction,
        manager: managers.Manager | None,
        lockfile: File | None,
    ):
        """`lockfile` is the one refreshed for this draft, if that has been done."""
        self.task = task
        self.problem = problem
        self.result = result
        self.manager = manager
        self.lockfile = lockfile
        self.runs = 0
        self._verified: Manifest | None = None
        self._code = problem.outline.files_of(problem.draft)  # with a notebook as a script
        for name, path in task.links.items():
            if self._code.get(name) == LINKED:
                self._code[name] = File(path.read_bytes())
        self._make_fit_to_share()
        self.files = dict(self._code)
        self.argv, folders = portable.portable(
            task.argv, task.root / task.directory, task.interpreter
        )
        if task.notebook:
            self.files = cell_script.as_notebook(self.files, task.script, task.notebook)
            self.argv = [self.argv[0], cell_script.RUNNER, task.notebook]
        self.local = Local(
            original=task.root,
            links={name: p for name, p in task.links.items() if name not in problem.outline.files},
            python=task.python,
            search_path=os.pathsep.join([*folders, task.interpreter.search_path]),
        )
        self._fresh = FreshRuns(
            self.local,
            task.settings(),
            problem.reader,
            problem.predicate,
            problem.job,
            foreign=task.foreign,
            jobs=problem.jobs,
        )

    def _make_fit_to_share(self) -> None:
        task, problem = self.task, self.problem
        if made_up := leaks.made_up(self._code, problem.reader.secrets):
            files = problem.outline.files_of(problem.draft) | made_up
            names = sorted(path.replace(CELLS, task.notebook) for path in made_up)
            if any(self._still_fails(files) for _ in range(problem.oracle.attempts)):
                self._code |= made_up
                self.result.notes.append(
                    f"Passwords and keys in {', '.join(names)} are made-up ones."
                )
            elif not all(map(globs(task.options.include).match_file, names)):
                raise leaks.needs_its_secrets(names)
            else:
                self.result.notes.append(f"Passwords and keys in {', '.join(names)} are real.")
        unnamed = (path for path in self._code.keys() & task.ignored if not task.is_named(path))
        leaks.require_consent({path: self._code[path] for path in unnamed}, task.root)

    def _still_fails(self, files: Files) -> bool:
        self.runs += 1
        return not self.problem.judge(
            self.task.launch().run(files, self.problem.job), self.problem.draft
        )

    def verify(self) -> Verification:
        task, oracle = self.task, self._oracle()
        self._refresh_lockfile()
        own = [self.manager] if self.manager else []
        choices = [[]] if any(m.name == "uv" for m in own) else self._pins()
        for pins in choices:
            files, install = dict(self.files), list(own)
            if pins:
                files[managers.REQUIREMENTS] = File("\n".join([*pins, ""]).encode())
                install.append(managers.pip(task.options))
            manifest = self._manifest(oracle, install)
            found = self._rerun(manifest, files, bool(install) and not task.options.no_install)
            if pins and not own and not found.runs and not found.installed:
                # These packages are the user's environment, which no index need hold.
                self.result.notes.append(
                    f"It was verified with your own packages, as {managers.REQUIREMENTS} did not install."
                )
                found = self._rerun(manifest, files, installs=False)
            if found.verified:
                break
        if found.installed and not found.reproduced:
            found.problems.append(
                f"That was with a clean installation. {controls.NO_INSTALL} uses your own."
            )
        self.files = files
        self._verified = manifest.model_copy(update={"oracle": oracle.among(self._fresh.failures)})
        return found

    def _rerun(self, manifest: Manifest, files: Files, installs: bool) -> Verification:
        options = self.task.options
        manifest, whole = write.with_reports(files, manifest.sealed(files), options)
        leaks.refuse_secrets(whole, self.problem.reader.secrets)
        found = self._fresh.run(manifest, whole, options.final_runs, installs)
        self.runs += found.runs
        return found

    def make_snippet(self) -> None:
        task, problem, manifest = self.task, self.problem, self._verified
        assert manifest
        runner = posixpath.join(task.directory, cell_script.RUNNER)
        files = {path: file for path, file in self._code.items() if path != runner}
        cells = cell_script.sources_in(files.pop(task.script)) if task.notebook else None
        if sum(len(file.data) for file in self._code.values()) > snippet.LARGEST:
            why = f"the result is over {size_text(snippet.LARGEST)}"
        else:
            imports = {path: file for path, file in self._code.items() if path != runner}
            pins = pythons.requirements(imports, task.argv, task.python, direct=True)
            tools = [f"{name} {version}" for name, version in manifest.platform.items()]
            bare = manifest.model_copy(update={"directory": "", "paths": {}, "environment": {}})
            self.result.snippet, runs = snippet.verified(
                snippet.blocks(manifest, files, cells),
                manifest,
                [*pins, *reversed(tools)],
                self._fresh.launch(bare, self.local.links, has_own_python=False),
                problem.reader,
                problem.job,
            )
            self.runs += runs
            why = "as one block of Python in an empty folder it does not fail in the same way"
        if task.options.snippet and not self.result.snippet:
            self.result.notes.append(f"There is no {write.SNIPPET}: {why}.")

    def write(self, warning: str, replacing: Path | None) -> None:
        """`replacing` is what an interrupted run left. It goes only if nobody has touched it."""
        task, result, files = self.task, self.result, self.files
        assert task.output
        own = [self.manager] if self.manager else []
        manifest = self._verified or self._manifest(self._moved().among([]), own)
        manifest, whole = write.with_reports(
            files, manifest.sealed(files), task.options, warning, result.snippet
        )
        leaks.refuse_secrets(whole, self.problem.reader.secrets)
        if replacing and _is_untouched(replacing):
            shutil.rmtree(replacing)
        result.output = write.write_folder(whole, task.output)
        result.files = files
        self.local.remember(manifest)
        if task.options.archive and not warning:
            write.write_archive(whole, task.options.archive)
            result.archive = task.options.archive

    def _refresh_lockfile(self) -> None:
        manager = self.manager
        if not manager or manager.lockfile not in self.files:
            return
        if not self.lockfile:
            try:
                with managers.installed(
                    self.files,
                    manager,
                    self.task.settings(),
                    self.task.python,
                    self.problem.job,
                    True,
                ) as done:
                    self.lockfile = done.lockfile
            except CheckError:  # the final installation will say why
                return
        self.files[manager.lockfile] = self.lockfile or self.files[manager.lockfile]

    def _pins(self) -> list[list[str]]:
        """First without pytest's plugins, which a project never imports and seldom needs."""
        task = self.task
        argv = [PYTHON, "-m", "ipykernel"] if task.notebook else task.argv
        pins = pythons.requirements(self._code, argv, task.python)
        if not any(pin.startswith("pytest==") for pin in pins):
            return [pins]
        more = pythons.requirements(self._code, argv, task.python, with_plugins=True)
        return [pins] if more == pins else [pins, more]

    def _oracle(self) -> Oracle:
        problem = self.problem
        if problem.predicate and not self.task.notebook:  # a recipient has no predicate
            self.runs += 1
            run = problem.launch.run(problem.outline.files_of(problem.draft), problem.job)
            oracle = Oracle.of(problem.reader.read(run, problem.draft), problem.oracle.wanted)
            return replace(oracle, attempts=problem.oracle.attempts)
        return self._moved()

    def _moved(self) -> Oracle:
        """With the result's own line numbers."""
        task, draft, oracle = self.task, self.problem.draft, self.problem.oracle
        if task.kernel_oracle and task.oracle:
            real = replace(task.kernel_oracle, attempts=oracle.attempts)
            if oracle.failure.message == task.oracle.failure.message:
                return real
            message = oracle.failure.message if real.failure.kind else ANY  # less data changed it
            return replace(real, failure=replace(real.failure, message=message))
        outline, frames = self.problem.outline, []
        for frame in (frame for frame in oracle.failure.frames if frame[0] in draft):
            lines = ((frame[0], n + 1) for n in range(self.files[frame[0]].data.count(b"\n") + 1))
            frames += [line for line in lines if outline.origin(draft, line) == frame][:1]
        return replace(oracle, failure=replace(oracle.failure, frames=tuple(frames)))

    def _manifest(self, oracle: Oracle, install: list[managers.Manager]) -> Manifest:
        task, locks = self.task, {manager.lockfile for manager in install}
        texts = (
            file.data
            for path, file in self.files.items()
            if path not in locks and path != cell_script.RUNNER
        )
        words = {
            word.decode()
            for text in texts
            for word in re.findall(rb"""["'.${]([A-Z][A-Z\d_]+)\b""", text)
        }
        return Manifest(
            format=2 if task.environment or oracle.hangs or oracle.attempts > 1 else 1,
            environment=task.environment,
            tool=f"bonsai_nb {metadata.version('bonsai_nb')}",
            command=self.argv,
            directory=task.directory,
            paths=task.paths,
            variables=sorted(
                (words | {"NODE_ENV", "TZ"}) & os.environ.keys() - _EVERYONES - task.paths.keys()
            ),
            install=install,
            signature=str(oracle),
            oracle=oracle,
            on_output=bool(task.options.fail_on_output),
            timeout=task.options.timeout,
            platform=self._platform(),
        )

    def _platform(self) -> dict[str, str]:
        found = {platform.system(): platform.machine()}
        tools = {
            "Python": (r"\.(py|ipynb)$", str(self.task.python)),
            "Node": (r"\.[cm]?[jt]sx?$|package\.json$", "node"),
        }
        for name, (ending, program) in tools.items():
            path = shutil.which(program, path=self.local.search_path)
            if path and any(re.search(ending, file) for file in self.files):
                version = re.search(r"\d+\.\d+\.\d+", process.ask([path, "--version"], 20).text)
                found[name] = version[0] if version else ""
        return found


def _is_untouched(folder: Path) -> bool:
    try:
        manifest, files, links = read_reproduction(folder)
    except BonsaiError:
        return False
    return not (links or manifest.differences(files) or (folder / ".git").exists())
