"""The little that we ask of git. Only `commit_staged` changes a user's repository; nothing pushes."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from bonsai_nb.core import limits, process
from bonsai_nb.core.cache import note_use
from bonsai_nb.core.config import home
from bonsai_nb.core.edits import is_text
from bonsai_nb.core.errors import CheckError, EditError, InputError
from bonsai_nb.core.job import Job
from bonsai_nb.core.secrets import redact
from bonsai_nb.core.snapshot import (
    Changes,
    File,
    Snapshot,
    fingerprint,
    inside_path,
    read_file,
    write_file,
)
from bonsai_nb.run import github_hosts

_KEPT_REPOSITORIES = 50
_KEPT_COMMITS = 5  # of each
_URL = re.compile(r"(https?|ssh|git|file)://\S+$|[\w.-]+@[\w.-]+:\S+$")
# Git sets these for its hooks and aliases. They would point every command at that repository.
_OF_ONE_REPOSITORY = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
)


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def public(url: str) -> str:
    """The URL as it may be shown and recorded: without credentials."""
    return re.sub(r"^(https?://)[^/@]*@", r"\1", url).rstrip("/").removesuffix(".git")


def _git(
    *words: object,
    cwd: Path | None = None,
    job: Job | None = None,
    stdin: bytes = b"",
    on_line: process.OnLine | None = None,
    variables: Mapping[str, str] = {},
) -> process.Answer:
    if not shutil.which("git"):
        raise InputError("This needs git, which was not found.")
    env = {name: v for name, v in os.environ.items() if name not in _OF_ONE_REPOSITORY}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1"}
    env |= {"GIT_CEILING_DIRECTORIES": tempfile.gettempdir(), **variables}
    settings = ("-c", "core.autocrlf=false", "-c", "core.fsmonitor=false")
    return process.ask(
        ["git", *settings, *map(str, words)],
        1800,
        job,
        cwd=cwd,
        env=env,
        stdin=stdin,
        on_line=on_line,
    )


def _from_server(url: str, *words: object, cwd: Path | None = None, job: Job) -> process.Answer:
    """With the user's own way of logging in, and if that fails, with their GitHub token."""
    done = _git(*words, cwd=cwd, job=job)
    if done.exit_code != 0 and (variables := github_hosts.git_variables(url)):
        return _git(*words, cwd=cwd, job=job, variables=variables)
    return done


def clone(url: str, job: Job, update: bool = False) -> Path:
    """The cached clone. An update makes another, so that a session's clone never changes."""
    name = re.sub(r"[^\w.-]", "_", public(url).rpartition("/")[2])[:60]
    cache = home("cache") / "repositories" / f"{name}-{fingerprint(public(url))}"
    cache.mkdir(parents=True, exist_ok=True)
    note_use(cache, _KEPT_REPOSITORIES)
    latest = cache / "latest"
    with FileLock(cache / "lock"):
        if latest.exists() and not update and (known := cache / latest.read_text()).is_dir():
            os.utime(known)
            return known
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            fresh = Path(scratch, "clone")
            done = _from_server(url, "clone", "--quiet", "--depth=1", "--", url, fresh, job=job)
            if done.exit_code != 0:
                said = redact(done.complaint.replace(url, public(url)))[-400:] or done.ending
                raise InputError(
                    f"Could not clone {public(url)}. Check the URL and the network; a private repository on "
                    f"GitHub needs a GITHUB_TOKEN that may read it. {said}"
                )
            if not (head := commit(fresh)):
                raise InputError(f"{public(url)} has no commits.")
            _git("remote", "set-url", "origin", public(url), cwd=fresh)
            if not (cache / head).exists():
                fresh.rename(cache / head)
        latest.write_text(head)
        note_use(cache / head, _KEPT_COMMITS)
    return cache / head


def commit(folder: Path) -> str:
    return _answer(folder, "rev-parse", "--verify", "--quiet", "HEAD")


def commit_time(folder: Path) -> int | None:
    seconds = _answer(folder, "log", "-1", "--no-show-signature", "--format=%ct")
    return int(seconds) if seconds.isdigit() else None


def remote(folder: Path) -> str:
    return public(_answer(folder, "config", "--get", "remote.origin.url"))


def is_tracked_from_above(folder: Path) -> bool:
    outer = next((parent for parent in folder.parents if (parent / ".git").exists()), None)
    return bool(outer and _answer(outer, "--literal-pathspecs", "ls-files", "--", str(folder)))


def _answer(folder: Path, *words: str) -> str:
    if not (folder / ".git").exists():
        return ""
    done = _git(*words, cwd=folder)
    return done.text.strip() if done.exit_code == 0 else ""


def top(path: Path) -> Path:
    done = _git("rev-parse", "--show-toplevel", cwd=path if path.is_dir() else path.parent)
    if done.exit_code != 0:
        raise InputError(f"{path} is not in a git repository.")
    return Path(done.text).resolve()


def resolve(folder: Path, name: str) -> str:
    """The commit that a tag, branch or short id means, or nothing."""
    if "\0" in name:
        return ""
    wanted = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return _answer(folder, *wanted) or _answer(folder, *wanted[:-1], f"origin/{wanted[-1]}")


def is_shallow(folder: Path) -> bool:
    return _answer(folder, "rev-parse", "--is-shallow-repository") == "true"


def fetch_history(folder: Path, job: Job) -> None:
    """Only for our own clone, whose files stay as they are."""
    with FileLock(folder.parent / "lock"):
        if is_shallow(folder):
            done = _from_server(
                remote(folder),
                "fetch",
                "--quiet",
                "--unshallow",
                "--tags",
                "origin",
                cwd=folder,
                job=job,
            )
            if done.exit_code != 0:
                raise InputError(f"Could not fetch the history of {remote(folder)}.")


class Commit(NamedTuple):
    id: str
    parents: list[str]
    subject: str


def log(folder: Path, after: str, until: str, most: int) -> list[Commit]:
    """Parents before their children."""
    options = ("--topo-order", "--reverse", f"--max-count={most}", "--format=%x00%H %P%x00%s")
    listed = _git("rev-list", *options, until, f"^{after}", "--", cwd=folder).text
    rows = (line.split("\0") for line in listed.split("\n") if line[:1] == "\0")
    return [Commit(ids.split()[0], ids.split()[1:], subject[:100]) for _, ids, subject in rows]


def borrow_objects(source: Path, target: Path) -> None:
    """Makes `target` a repository that can unpack the source's commits, and writes nothing there."""
    hashes = _answer(source, "rev-parse", "--show-object-format")
    _git("init", "--quiet", "--template=", f"--object-format={hashes}", target)
    objects = source / _answer(source, "rev-parse", "--git-path", "objects")
    (target / ".git/objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")


def unpack(folder: Path, commit: str, job: Job) -> None:
    """Into a folder of `borrow_objects`. The user's global hooks are not for it."""
    only_here = ("--git-dir=.git", "--work-tree=.", "-c", f"core.hooksPath={os.devnull}")
    words = ("read-tree", "-u", "--reset", "--no-recurse-submodules", commit)
    done = _git(*only_here, *words, cwd=folder, job=job)
    if done.exit_code != 0:
        raise CheckError(f"Git cannot read it: {done.complaint[-200:]}")


def staged_state(folder: Path) -> str:
    """Changes when the branch, its commit or anything staged does."""
    done = _git("write-tree", cwd=folder)
    if done.exit_code != 0:
        raise InputError(f"Git cannot commit here: {done.complaint[-300:]}")
    return fingerprint(done.text, commit(folder), _answer(folder, "symbolic-ref", "-q", "HEAD"))


def staged_diffs(folder: Path) -> dict[str, str]:
    """By path. A rename counts as two files, so that each is under its own ignore rules."""
    plain = ("--cached", "--no-renames", "--no-color", "--no-ext-diff", "--no-textconv")
    diffs: list[bytearray] = []

    def collect(line: bytes) -> None:
        if line.startswith(b"diff --git ") and not (diffs and diffs[-1].startswith(line + b"\n")):
            diffs.append(bytearray())  # a file that became a link has its header twice
        if diffs and len(diffs[-1]) < limits.INSTRUCTIONS_BYTES:
            diffs[-1] += line + b"\n"

    listed = _git("-c", "core.quotePath=false", "diff", *plain, "--name-only", cwd=folder).text
    names = listed.split("\n") if listed else []
    _git("diff", *plain, "--submodule=short", cwd=folder, on_line=collect)
    if len(names) != len(diffs):
        raise InputError("Git's list of staged files does not match its diff. Try again.")
    pairs = zip(names, diffs, strict=True)
    return {name: diff.decode(errors="replace") for name, diff in pairs}


def commit_staged(folder: Path, message: str) -> str:
    """As the user, with their hooks."""
    done = _git("commit", "--quiet", "--file=-", cwd=folder, stdin=message.encode())
    if done.exit_code != 0:
        said = redact(f"{done.complaint}\n{done.text}").strip()  # a hook's words, and git's own
        raise InputError(f"Nothing was committed. Git said: {said[-600:]}")
    return commit(folder)


def empty_submodules(folder: Path) -> list[str]:
    listing = folder / ".gitmodules"
    text = listing.read_text("utf-8-sig", "replace") if listing.is_file() else ""
    paths = re.findall(r"^\s*path\s*=\s*(.+?)\s*$", text, re.MULTILINE)
    return [path for path in paths if not any((folder / path).glob("*"))]


def clone_history(source: Path, target: Path, absent: Iterable[str]) -> None:
    """Gives `target` the source's history and no files, so that `git diff` will work in it.

    The `absent` files, which no snapshot holds, will not show there as deleted.
    """
    if (
        commit(source)
        and _git("clone", "--quiet", "--no-checkout", "--", source, target).exit_code == 0
    ):
        _git("read-tree", "HEAD", cwd=target)
        for path in absent:
            _git("update-index", "--skip-worktree", "--", path, cwd=target)
        _git("remote", "remove", "origin", cwd=target)


def patched(snapshot: Snapshot, patch: bytes, checkout: Path | None = None) -> Changes:
    """What a diff would change, found by applying it to a copy, with the `checkout`'s line ends."""
    patch = patch.removeprefix(b"\xef\xbb\xbf")
    if patch.startswith((b"\xff\xfe", b"\xfe\xff")):  # as `git diff > FILE` in Windows PowerShell
        raise EditError("The patch is not UTF-8 text. Write it with `git diff --output=FILE`.")
    if not patch.strip():
        raise EditError("The patch is empty.")
    if not patch.endswith(b"\n"):
        patch += b"\n"
    files = {path: file for path, file in snapshot.items() if file.mode != "link"}
    with tempfile.TemporaryDirectory(prefix="bonsai-") as scratch:
        folder = Path(scratch, "copy")
        for path, file in files.items():
            write_file(folder / path, file)
        is_literal = b"\r\n" in _apply(patch, folder, Path(scratch, "git"), checkout)
        found = (
            p.relative_to(folder).as_posix()
            for p in folder.rglob("*")
            if p.is_symlink() or p.is_file()
        )
        after = {path: read_file(folder / path) for path in {*files, *found}}
    for path, new in after.items() if not is_literal else ():
        if new and path in files and new != files[path]:
            after[path] = _with_ends_of(files[path], new)
    changes = {inside_path(path): file for path, file in after.items() if file != files.get(path)}
    if any(file and file.mode == "link" for file in changes.values()):
        raise EditError("The patch makes a symbolic link, which could lead out of the project.")
    if not changes:
        raise EditError("The patch changes nothing.")
    return changes


def _apply(patch: bytes, folder: Path, repository: Path, checkout: Path | None) -> bytes:
    """Returns the patch as it was spelt when it applied."""
    # Git heeds .gitattributes only in a repository. A new one has none of the checkout's filters.
    _git("init", "--quiet", "--bare", "--template=", repository)
    folder.mkdir(exist_ok=True)
    command = ["--git-dir", repository, "--work-tree", folder]
    for name in ("core.autocrlf", "core.eol", "apply.ignoreWhitespace"):
        if checkout and (value := _answer(checkout, "config", "--local", "--get", name)):
            command += ["-c", f"{name}={value}"]
    has_prefixes = re.search(rb"^(\+\+\+ \"?b/|--- \"?a/|diff --git \"?a/)", patch, re.MULTILINE)
    complaints = []
    # An editor on Windows gives every line CRLF, and a diff of what git stores has none.
    for spelling in dict.fromkeys([patch, patch.replace(b"\r\n", b"\n")]):
        for ends in ([], ["-c", "core.autocrlf=input"]):
            for strip in ["-p1"] if has_prefixes else ["-p0", "-p1"]:
                words = [*command, *ends, "apply", "--whitespace=nowarn", strip]
                done = _git(*words, cwd=folder, stdin=spelling)
                if done.exit_code == 0:
                    return spelling
                complaints.append(" ".join(done.complaint.split())[:300])
    raise EditError(f"The patch does not apply: {complaints[0]}")


def _with_ends_of(old: File, new: File) -> File:
    """Git writes the line ends that it would check out, which need not be those that the file has."""
    if not (is_text(old) and is_text(new)) or b"\n" not in old.data:
        return new
    plain = new.data.replace(b"\r\n", b"\n")
    if old.data.count(b"\r\n") == old.data.count(b"\n"):
        return File(plain.replace(b"\n", b"\r\n"), new.mode)
    return new if b"\r\n" in old.data else File(plain, new.mode)
