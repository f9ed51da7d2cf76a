"""Checks a reproduction as its recipient would: every file, a clean installation, and the failure."""

import contextlib
import time
from pathlib import Path

from pydantic import BaseModel

from bonsai_nb.core.config import Settings, home, load_settings, require_trust
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.job import Job
from bonsai_nb.core.secrets import known_secrets
from bonsai_nb.core.snapshot import Files
from bonsai_nb.reducing import packages
from bonsai_nb.reducing.bench import Bench, Setup, require_confinement
from bonsai_nb.reducing.manifest import Manifest, read_reproduction
from bonsai_nb.reducing.options import Options
from bonsai_nb.reducing.oracle import Lens, Predicate, objection
from bonsai_nb.reducing.plugins import load_plugins
from bonsai_nb.reducing.result import Verification
from bonsai_nb.running.interpreter import Interpreter

_RUNS, _CHEAP_RUNS, _CHEAP_SECONDS = 3, 12, 1.0


class Local(BaseModel):
    """What this machine knows of a reproduction that it made. It is never exported."""

    original: Path
    links: dict[str, Path]
    python: Path
    search_path: str

    def remember(self, manifest: Manifest) -> None:
        _marker(manifest).parent.mkdir(parents=True, exist_ok=True)
        _marker(manifest).write_text(self.model_dump_json(), "utf-8")


def _marker(manifest: Manifest) -> Path:
    return home("data") / "reproductions" / manifest.tree


def verify(folder: Path, options: Options, job: Job) -> Verification:
    manifest, files, links = read_reproduction(folder)
    if problems := manifest.differences(files):
        return Verification(problems, signature=manifest.signature)
    is_ours = _marker(manifest).exists()
    if is_ours:
        local = Local.model_validate_json(_marker(manifest).read_bytes())
    else:
        here = Interpreter.of(None)
        local = Local(
            original=folder, links={}, python=Path(here.python), search_path=here.search_path
        )
    local.links = links or {name: path for name, path in local.links.items() if path.exists()}
    settings, installs = (
        load_settings(options.grants),
        bool(manifest.install) and not options.no_install,
    )
    require_confinement(settings, folder, options.trust)
    if installs and not is_ours:
        commands = " && ".join(map(str, manifest.install))
        require_trust(
            manifest.tree,
            f"Verifying {folder} runs `{commands}`, with the network. Allow it?",
            options.trust,
        )
    predicate = load_plugins(options, Path.cwd()).predicate
    lens = Lens(
        manifest.oracle.wanted, manifest.directory, list(known_secrets()), manifest.on_output
    )
    result = rerun(
        manifest,
        files,
        local,
        settings,
        lens,
        predicate,
        job,
        options.final_runs or _RUNS,
        installs,
        not is_ours,
    )
    if result.problems and manifest.variables and not is_ours:
        result.problems.append(
            f"It was made with {', '.join(manifest.variables)} set. --env passes a variable on."
        )
    return result


def rerun(
    manifest: Manifest,
    files: Files,
    local: Local,
    settings: Settings,
    lens: Lens,
    predicate: Predicate | None,
    job: Job,
    count: int | None,
    installs: bool,
    foreign: bool,
    jobs: int = 1,
) -> Verification:
    """With no `count`, a quick command is run more than three times, to catch a rare pass."""
    result = Verification(signature=manifest.signature)
    with contextlib.ExitStack() as stack:
        links, files = local.links, dict(files)
        if installs:
            links = {}
            try:
                for manager in manifest.install:
                    done = stack.enter_context(
                        packages.installed(files, manager, settings, local.python, job)
                    )
                    links, files = links | done.links, done.made | files
            except CheckError as error:
                result.problems.append(lens.hidden(str(error)))
                return result
            result.installed = True
        python = Interpreter(str(local.python), local.search_path)
        if ".venv" in links and (installs or foreign):
            python = packages.Installation(links, {}, None).interpreter(python)
        setup = Setup(
            tuple(manifest.command),
            settings,
            manifest.directory,
            local.original,
            links,
            manifest.paths,
            python,
            manifest.oracle.wanted,
            foreign,
            manifest.timeout,
        )
        bench = stack.enter_context(contextlib.closing(Bench(setup)))

        def run_more(number: int) -> None:
            job.progress("verifying", f"{result.runs + number} runs")
            for run in job.map(lambda _: bench.run(files, job), range(number), jobs):
                reason = objection(run, lens.sighting(run, files), manifest.oracle, predicate)
                result.runs, result.reproduced = result.runs + 1, result.reproduced + (not reason)
                if reason and (problem := f"In a fresh copy {reason}.") not in result.problems:
                    result.problems.append(problem)

        started = time.monotonic()
        try:
            run_more(count or _RUNS)
            if (
                not count
                and (time.monotonic() - started) * _CHEAP_RUNS / (2 * _RUNS) < _CHEAP_SECONDS
            ):
                run_more(_CHEAP_RUNS - _RUNS)
        except CheckError as error:  # its program is missing
            result.problems.append(str(error))
        finally:
            job.progress("verifying", None)
    return result
