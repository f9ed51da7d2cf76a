"""The pass over dependencies. It comes last, as each of its candidates costs an installation."""

import contextlib
import json
import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.snapshot import File
from bonsai_nb.languages.outline.parts import Part
from bonsai_nb.reducer import managers
from bonsai_nb.reducer.launch import with_links
from bonsai_nb.reducer.rejection import Rejection
from bonsai_nb.reducer.search.drafts import Draft, Outline
from bonsai_nb.reducer.search.problem import Problem
from bonsai_nb.reducer.search.resuming import Tried
from bonsai_nb.reducer.search.rounds import describe
from bonsai_nb.reducer.task import Task

TRIES = 6
_WORKSPACE = re.compile(rb'"workspaces"|tool\.uv\.workspace')


@dataclass
class Manifests:
    """The manifests that a package manager reads. Until this pass, they keep what it needs."""

    outline: Outline
    name: str  # of a manifest
    others: list[str]  # the lockfile and the manager's settings

    def __post_init__(self) -> None:
        files = self.outline.original
        is_workspace = "pnpm-workspace.yaml" in files or (
            self.name in files and _WORKSPACE.search(files[self.name].data)
        )
        self.paths = [
            p
            for p in self.outline.files
            if (posixpath.basename(p) if is_workspace else p) == self.name
        ]
        self.outline.open(self.paths)
        self.held = [self.outline.files[path] for path in self.paths]
        self.dependencies: list[Part] = []
        self._members: dict[str, str] = {}
        for part in (part for path in self.paths for part in self.outline.files[path].walk()):
            is_identity = (
                is_workspace
                and part.name in ("name", "version")
                and part.parent
                and not part.parent.parent
            )
            if part.reducer == "dependencies" or is_identity:
                self.held.append(part)
            if part.role == "dependency":
                self.dependencies.append(part)
            if is_identity and part.name == "name":
                self._members[part.path] = (
                    files[part.path]
                    .data[part.start : part.end]
                    .decode(errors="replace")
                    .split('"')[-2]
                )

    def without(self, draft: Draft, dependencies: Sequence[Part]) -> Draft:
        """Lists that are left empty go too, and so do a workspace's packages that nothing is left of."""
        gone = {*dependencies, *(part for path in self.paths for part in draft.get(path, ()))}
        gone |= {p.parent for p in dependencies if p.parent and gone.issuperset(p.parent.children)}
        used = {
            posixpath.dirname(path) + "/"
            for path in draft
            if path not in (*self.paths, *self.others)
        }
        alive = {
            path
            for path in self.paths
            if path == self.name or any(f.startswith(posixpath.dirname(path) + "/") for f in used)
        }
        for _ in self.paths:
            named = {
                part.name
                for part in self.dependencies
                if part.path in alive and gone.isdisjoint(part.lineage())
            }
            if not (
                more := {path for path, name in self._members.items() if name in named} - alive
            ):
                break
            alive |= more
        return self.outline.without(
            draft, [*gone, *(self.outline.files[p] for p in self.paths if p not in alive)]
        )

    def left(self, draft: Draft) -> list[Part]:
        return [
            p
            for p in self.dependencies
            if p.path in draft and draft[p.path].isdisjoint(p.lineage())
        ]

    def unnamed(self, draft: Draft, argv: Sequence[str], links: Mapping[str, Path]) -> list[Part]:
        """Those that no file and no command mentions, nor any that is mentioned."""
        files = self.outline.files_of(
            self.outline.without(draft, [p for p in self.held if p.parent])
        )
        texts = [
            file.data.decode(errors="replace")
            for path, file in files.items()
            if path not in self.others
        ]
        words = set(
            re.findall(
                r"(?:@[\w.-]+/)?[\w-]+(?:\.js\b)?|[\w.-]+", " ".join([*argv, *texts]).lower()
            )
        )
        words |= {word.replace("_", "-") for word in words}
        left = self.left(draft)
        for _ in range(2):
            for name in [part.name for part in left]:
                programs, peers = _described(name, links)
                is_types = (
                    name.startswith("@types/")
                    and "typescript" in words
                    and name[7:] in {*words, "node"}
                )
                if is_types or words & {
                    name.lower(),
                    *programs,
                    name.removeprefix("jest-environment-"),
                }:
                    words |= {name.lower(), *peers}
        return [part for part in left if part.name.lower() not in words]


def _described(name: str, links: Mapping[str, Path]) -> tuple[list[str], list[str]]:
    """The programs of an installed package, and the peers that it cannot do without."""
    for folder in links.values():
        with contextlib.suppress(OSError, ValueError, AttributeError, TypeError):
            package = json.loads((folder / name / "package.json").read_bytes())
            programs, optional = package.get("bin"), package.get("peerDependenciesMeta", {})
            peers = [peer for peer in package.get("peerDependencies", ()) if peer not in optional]
            return list(programs) if isinstance(programs, dict) else [], peers
    return [], []


@dataclass
class Dependencies:
    problem: Problem
    task: Task
    manifests: Manifests
    asked_for: Collection[str]  # files that the user wants kept
    lockfiles: dict[str, File | None] = field(default_factory=dict)  # refreshed, by draft

    def prune(self, manager: managers.Manager, tries: int) -> None:
        """Tries all that nothing names. After a rejection, it spares those that the error names."""
        problem, manifests = self.problem, self.manifests
        unnamed = manifests.unnamed(problem.draft, self.task.argv, self.task.links)
        spare = [part for part in unnamed if part.path not in self.asked_for]
        queue = [spare] if manifests.without(problem.draft, spare) != problem.draft else []
        for _ in range(tries):
            if not queue:
                return
            batch = queue.pop(0)
            draft = manifests.without(problem.draft, batch)
            what = describe(dict.fromkeys(batch, "")) or "packages of the workspace"
            problem.candidates += 1
            if not (rejection := self._try_installed(draft, manager)):
                problem.advance(draft, what)
                continue
            problem.on_reject(what, rejection)
            words = set(re.findall(r"[@\w./-]*\w", rejection.output))
            words |= {piece for word in words for piece in re.split(r"(?<=.)[@/.]", word)}
            rest = [part for part in batch if part.name not in words]
            if 0 < len(rest) < len(batch):
                queue.insert(0, rest)
            elif len(rest) > 1:
                queue += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]

    def drop(self, manager: managers.Manager) -> bool:
        """With no dependency left, what only the manager read goes. Says whether it is unneeded."""
        problem, manifests = self.problem, self.manifests
        is_emptied = manifests.dependencies and not manifests.left(problem.draft)
        if len(manifests.paths) != 1 or not is_emptied or manager.name == "uv":
            return False
        idle = [
            problem.outline.files[path]
            for path in (*manifests.paths, *manifests.others)
            if (path == manager.lockfile or problem.trace.is_unread(path))
            and path not in self.asked_for
        ]
        draft = problem.outline.without(problem.draft, idle)
        problem.advance(draft, "what only the package manager read")
        return True

    def _try_installed(self, draft: Draft, manager: managers.Manager) -> Rejection | None:
        problem, task, launch = self.problem, self.task, self.task.launch()
        digest, job = problem.outline.digest(draft), problem.job
        if known := problem.cache.recall(f"installed {digest}"):
            return known.rejection
        files = problem.outline.files_of(draft)
        large = {name: path for name, path in task.links.items() if name in files}
        try:
            with managers.installed(
                files, manager, launch.settings, task.python, job, True
            ) as done:
                self.lockfiles[digest] = done.lockfile
                place = replace(
                    launch.place,
                    project=with_links(large | done.links),
                    interpreter=done.interpreter(task.interpreter),
                )
                run = replace(launch, place=place).run(done.made | files, job)
            rejection = problem.judge(run, draft)
        except CheckError as error:
            rejection = Rejection("does not install", problem.reader.hidden(str(error))[-300:])
        problem.cache.note(f"installed {digest}", Tried(rejection))
        return rejection
