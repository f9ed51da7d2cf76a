"""Writes a reproduction for others: its reports, its folder and its archive."""

import hashlib
import io
import itertools
import json
import os
import shlex
import stat
import tempfile
import zipfile
from pathlib import Path

from bonsai_nb.core import controls
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.snapshot import FOLDER, File, Files, write_file
from bonsai_nb.core.text import fenced
from bonsai_nb.core.walk import MANIFEST
from bonsai_nb.reducer.export.manifest import Manifest
from bonsai_nb.reducer.launch import STDIN
from bonsai_nb.reducer.options import Options

README, DOCKERFILE, ISSUE = "README.bonsai.md", "Dockerfile.bonsai", "bonsai-issue.md"
SNIPPET = "bonsai-snippet.md"
REPORTS = (README, SNIPPET, DOCKERFILE, ISSUE, MANIFEST)
_MODES = {
    "file": stat.S_IFREG | 0o644,
    "executable": stat.S_IFREG | 0o755,
    "link": stat.S_IFLNK | 0o777,
}


def with_reports(
    files: Files, manifest: Manifest, options: Options, warning: str = "", snippet: str = ""
) -> tuple[Manifest, dict[str, File]]:
    """They hold no time and no count of runs, so the same input gives the same bytes."""
    how = _how(manifest)
    top = f"**{warning}**\n\n" if warning else ""
    check = "`bonsai-nb verify .` checks each file against the manifest, and runs it."
    reports = {README: f"# A small reproduction\n\n{top}{how}\n{check}\n"}
    if options.dockerfile:
        reports[DOCKERFILE] = _dockerfile(manifest)
    if options.snippet and snippet:
        reports[SNIPPET] = snippet
    if options.github_issue and snippet:
        reports[ISSUE] = (
            f"{_failure(manifest)}\nTo see it, run this:\n\n{snippet}\n{_made(manifest)}"
        )
    elif options.github_issue:
        reports[ISSUE] = f"{top}{how}\n{_listing(files, manifest)}"
    whole = {
        **files,
        **{name: File(text.encode(errors="replace")) for name, text in reports.items()},
    }
    manifest = manifest.sealed(whole)
    return manifest, whole | {MANIFEST: manifest.file()}


def _how(manifest: Manifest) -> str:
    steps = [str(manager) for manager in manifest.install]
    if any(manager.name in ("pip", "uv") for manager in manifest.install):
        steps.append(". .venv/bin/activate")
    for name, paths in manifest.paths.items():
        steps.append(f"export {name}=" + ":".join(f'"$PWD"/{shlex.quote(path)}' for path in paths))
    steps += [f"export {name}={value}" for name, value in manifest.environment.items()]
    script = fenced("\n".join([*steps, _command(manifest)]), "sh")
    return f"To see the failure:\n\n{script}\n\n{_failure(manifest)}\n{_made(manifest)}"


def _failure(manifest: Manifest) -> str:
    oracle, failure = manifest.oracle, manifest.oracle.failure
    if oracle.hangs:
        return f"It does not end. It was stopped after {manifest.timeout:g} s.\n"
    message = ": ".join(filter(None, [failure.kind, failure.message]))
    lines = [message or f"exit code {oracle.exit_code}"]
    if failure.test:
        lines.append(f"  in the test {failure.test}")
    lines += [f"  at {path}:{line}" for path, line in failure.frames[:3]]
    when = (
        f" now and then, nearly always within {oracle.attempts} runs,"
        if oracle.attempts > 1
        else ""
    )
    return f"It fails{when} with:\n\n" + fenced("\n".join(lines)) + "\n"


def _made(manifest: Manifest) -> str:
    tools = ", ".join(f"{name} {version}".strip() for name, version in manifest.platform.items())
    made = f"Made on {tools}, by {manifest.tool}.\n"
    if not manifest.variables:
        return made
    return f"It reads these variables, which were set: {', '.join(manifest.variables)}.\n\n{made}"


def _command(manifest: Manifest) -> str:
    command = shlex.join(manifest.command)
    if manifest.directory:
        command = f"(cd {shlex.quote(manifest.directory)} && {command})"
    return f"{command} < {STDIN}" if STDIN in manifest.files else command


def _listing(files: Files, manifest: Manifest) -> str:
    """The files themselves, while they fit an issue."""
    locks = {manager.lockfile for manager in manifest.install}
    shown = {
        path: file
        for path, file in sorted(files.items())
        if path not in locks and b"\0" not in file.data
    }
    if sum(len(file.data) for file in shown.values()) > 30_000:
        return "Attach the archive. It holds:\n\n" + fenced("\n".join(sorted(files)[:200])) + "\n"
    return "\n".join(
        fenced(f"==> {path} <==\n{file.data.decode(errors='replace')}") + "\n"
        for path, file in shown.items()
    )


def _dockerfile(manifest: Manifest) -> str:
    """In the JSON form throughout, so that no word of the user's is read as an instruction."""
    python, node = (manifest.platform.get(name, "") for name in ("Python", "Node"))
    lines = [
        f"FROM node:{node.partition('.')[0]}"
        if node
        else f"FROM python:{python.rpartition('.')[0] or 3}"
    ]
    if python and node:
        lines.append("RUN apt-get update && apt-get install -y python3-venv python-is-python3")
    lines += ["WORKDIR /repro", "COPY . ."]
    tools = {
        "pnpm": "corepack enable",
        "yarn": "corepack enable",
        "bun": "npm install -g bun",
        "uv": "pip install uv",
    }
    for manager in manifest.install:
        lines += [f"RUN {tools[manager.name]}"] if manager.name in tools else []
        lines += [f"RUN {json.dumps(step)}" for step in manager.install]
    if python and manifest.install:
        lines.append('ENV PATH="/repro/.venv/bin:$PATH"')
    lines += [f"ENV {name}={json.dumps(value)}" for name, value in manifest.environment.items()]
    for name, paths in manifest.paths.items():
        lines.append(f"ENV {name}={json.dumps(':'.join(f'/repro/{path}' for path in paths))}")
    return "\n".join([*lines, f"CMD {json.dumps(['sh', '-c', _command(manifest)])}", ""])


# On disk


def is_free(folder: Path) -> bool:
    return not folder.is_symlink() and (
        not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    )


def free_name(wanted: Path) -> Path:
    others = (wanted.with_name(f"{wanted.name}-{number}") for number in itertools.count(2))
    return next(filter(is_free, itertools.chain([wanted], others)))


def refuse_to_overwrite(options: Options, output: Path) -> None:
    if not is_free(output):
        raise InputError(
            f"{output} is not empty, and nothing is ever overwritten. "
            f"Choose another folder with {controls.OUTPUT}."
        )
    nearest = next(folder for folder in output.parents if os.path.exists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write {output}, as {nearest} is no folder that you can write to.")
    for path in (options.archive, _checksum_of(options.archive)) if options.archive else ():
        if path.exists() or path.is_relative_to(output):
            raise InputError(
                f"The archive must be a new file outside the result, and {path} is not."
            )


def write_folder(files: Files, output: Path) -> Path:
    """All or nothing. If the place has been taken meanwhile, the next name is used."""
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".bonsai-", dir=output.parent) as scratch:
            (draft := Path(scratch, "result")).mkdir()
            for path, file in files.items():
                if file == FOLDER:
                    (draft / path).mkdir(parents=True, exist_ok=True)
                else:
                    write_file(draft / path, file)
            if (output := free_name(output)).exists():
                for entry in list(draft.iterdir()):  # someone's shell may be in it
                    entry.rename(output / entry.name)
                return output
            return draft.rename(output)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error}") from None


def write_archive(files: Files, archive: Path) -> None:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for path, file in sorted(files.items()):
            name = f"{path}/" if file == FOLDER else path
            entry = zipfile.ZipInfo(f"bonsai-repro/{name}")  # dated 1980
            entry.create_system = 3  # Unix, whose modes these are
            entry.external_attr = (
                stat.S_IFDIR | 0o755 if file == FOLDER else _MODES[file.mode]
            ) << 16
            zipped.writestr(entry, b"" if file == FOLDER else file.data, zipfile.ZIP_DEFLATED)
    digest = hashlib.sha256(buffer.getvalue()).hexdigest()
    try:
        write_file(archive, File(buffer.getvalue()))
        write_file(_checksum_of(archive), File(f"{digest}  {archive.name}\n".encode()))
    except OSError as error:
        raise InputError(f"The folder was written, but the archive cannot be: {error}") from None


def _checksum_of(archive: Path) -> Path:
    return archive.with_name(archive.name + ".sha256")
