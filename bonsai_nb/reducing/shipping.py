"""From the best draft to a reproduction that a stranger can run, verified before it is written."""

import os
import platform
import re
import shutil
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from bonsai_nb.core import process
from bonsai_nb.core.errors import BonsaiError, CheckError
from bonsai_nb.core.snapshot import File, Files
from bonsai_nb.reducing import commands, export, leaks, notebooks, packages, pythons
from bonsai_nb.reducing.manifest import Manifest, read_reproduction
from bonsai_nb.reducing.oracle import Oracle
from bonsai_nb.reducing.project import Draft
from bonsai_nb.reducing.result import Reduction, Verification
from bonsai_nb.reducing.task import Task
from bonsai_nb.reducing.trials import Trials
from bonsai_nb.reducing.verify import Local, rerun
from bonsai_nb.running.interpreter import PYTHON

_EVERYONES = {"PATH", "HOME", "PWD", "USER", "SHELL", "TERM", "TMPDIR", "LANG", "_"}


@dataclass
class Shipment:
    task: Task
    trials: Trials
    draft: Draft
    result: Reduction
    manager: packages.Manager | None
    lockfile: File | None = None  # refreshed for this draft, if that has been done
    runs: int = 0
    _verified: Manifest | None = None

    def __post_init__(self) -> None:
        task = self.task
        self.files = self.trials.outline.files_of(self.draft)
        self.files |= {
            name: File(path.read_bytes()) for name, path in task.links.items() if name in self.files
        }
        self.argv, folders = commands.portable(
            task.argv, task.root / task.directory, task.interpreter
        )
        if task.notebook:
            self.files = notebooks.as_notebook(self.files, task.script, task.notebook)
            self.argv = [self.argv[0], notebooks.RUNNER, task.notebook]
        self.local = Local(
            original=task.root,
            links={
                name: path
                for name, path in task.links.items()
                if name not in self.trials.outline.files
            },
            python=task.python,
            search_path=os.pathsep.join([*folders, task.interpreter.search_path]),
        )

    def verify(self) -> Verification:
        task, result, oracle = self.task, self.result, self._oracle()
        self._refresh_lockfile()
        managers = [self.manager] if self.manager else []
        choices = [[]] if any(m.name == "uv" for m in managers) else self._pins()
        for pins in choices:
            files = self.files | (
                {packages.REQUIREMENTS: File("\n".join([*pins, ""]).encode())} if pins else {}
            )
            install = managers + [packages.pip(task.options)] * bool(pins)
            manifest = self._manifest(oracle, install)
            found = self._rerun(manifest, files, bool(install) and not task.options.no_install)
            if pins and not managers and not found.runs and not found.installed:
                # These packages are the user's environment, which no index need hold.
                result.notes.append(
                    f"It was verified with your own packages, as {packages.REQUIREMENTS} did not install."
                )
                found = self._rerun(manifest, files, installs=False)
            if found.verified:
                break
        if found.installed and not found.reproduced:
            found.problems.append("That was with a clean installation. --no-install uses your own.")
        self.files, self._verified = files, manifest
        return found

    def _rerun(self, manifest: Manifest, files: Files, installs: bool) -> Verification:
        task, trials = self.task, self.trials
        manifest, whole = export.with_reports(files, manifest.sealed(files), task.options)
        leaks.refuse_secrets(whole, trials.lens.secrets)
        found = rerun(
            manifest,
            whole,
            self.local,
            trials.bench.setup.settings,
            trials.lens,
            trials.predicate,
            trials.job,
            task.options.final_runs,
            installs,
            task.foreign,
            trials.jobs,
        )
        self.runs += found.runs
        return found

    def write(self, warning: str, replacing: Path | None) -> None:
        """`replacing` is what an interrupted run left. It goes only if nobody has touched it."""
        task, result = self.task, self.result
        assert task.output and task.oracle
        files, managers = self.files, [self.manager] if self.manager else []
        manifest = self._verified or self._manifest(self._moved(task.oracle), managers)
        manifest, whole = export.with_reports(files, manifest.sealed(files), task.options, warning)
        leaks.refuse_secrets(whole, self.trials.lens.secrets)
        if replacing and _is_untouched(replacing):
            shutil.rmtree(replacing)
        result.output, result.files = export.write_folder(whole, task.output), files
        self.local.remember(manifest)
        if task.options.archive and not warning:
            export.write_archive(whole, task.options.archive)
            result.archive = task.options.archive

    def _refresh_lockfile(self) -> None:
        manager, trials = self.manager, self.trials
        if not manager or manager.lockfile not in self.files:
            return
        if not self.lockfile:
            try:
                with packages.installed(
                    self.files,
                    manager,
                    trials.bench.setup.settings,
                    self.task.python,
                    trials.job,
                    True,
                ) as done:
                    self.lockfile = done.lockfile
            except CheckError:  # the final installation will say why
                return
        self.files[manager.lockfile] = self.lockfile or self.files[manager.lockfile]

    def _pins(self) -> list[list[str]]:
        """First without pytest's plugins, which a project never imports and seldom needs."""
        found = [pythons.requirements(self.files, self.task.argv, self.task.python)]
        if self.task.notebook:
            found = [
                pythons.requirements(self.files, [PYTHON, "-m", "ipykernel"], self.task.python)
            ]
        if any(pin.startswith("pytest==") for pin in found[0]):
            more = pythons.requirements(
                self.files, self.task.argv, self.task.python, with_plugins=True
            )
            found += [more] * (more != found[0])
        return found

    def _oracle(self) -> Oracle:
        trials = self.trials
        if trials.predicate and not self.task.notebook:  # a recipient has no predicate
            self.runs += 1
            run = trials.bench.run(trials.outline.files_of(self.draft), trials.job)
            return Oracle.of(trials.lens.sighting(run, self.draft), trials.oracle.wanted)
        return self._moved(trials.oracle)

    def _moved(self, oracle: Oracle) -> Oracle:
        """With the result's own line numbers."""
        if self.task.kernel_oracle:
            return self.task.kernel_oracle
        outline, frames = self.trials.outline, []
        for frame in (frame for frame in oracle.failure.frames if frame[0] in self.draft):
            lines = ((frame[0], n + 1) for n in range(self.files[frame[0]].data.count(b"\n") + 1))
            frames += [line for line in lines if outline.origin(self.draft, line) == frame][:1]
        return replace(oracle, failure=replace(oracle.failure, frames=tuple(frames)))

    def _manifest(self, oracle: Oracle, install: list[packages.Manager]) -> Manifest:
        task, locks = self.task, {manager.lockfile for manager in install}
        texts = (
            file.data
            for path, file in self.files.items()
            if path not in locks and path != notebooks.RUNNER
        )
        words = {
            word.decode()
            for text in texts
            for word in re.findall(rb"""["'.${]([A-Z][A-Z\d_]+)\b""", text)
        }
        return Manifest(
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
                version = re.search(r"\d+\.\d+\.\d+", process.run([path, "--version"], 20).output)
                found[name] = version[0] if version else ""
        return found


def _is_untouched(folder: Path) -> bool:
    try:
        manifest, files, links = read_reproduction(folder)
    except BonsaiError:
        return False
    return not (links or manifest.differences(files) or (folder / ".git").exists())
