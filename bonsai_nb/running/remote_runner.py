"""Runs a session's checks on an executor's workers. The root runs there too, so results compare."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bonsai_nb.core.check import Check, Result
from bonsai_nb.core.config import Settings, home, remember_trust
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.secrets import redact
from bonsai_nb.core.snapshot import File, Files, fingerprint
from bonsai_nb.running.remote import Remote, for_workers, require_shared
from bonsai_nb.running.runner import Runner
from bonsai_nb.running.toolchains import Toolchain

_AT_ONCE = 16


@dataclass(frozen=True)
class _Order:
    name: str
    whole: bool
    links: dict[str, Path]
    main: str | None
    check: Check
    settings: Settings
    foreign: bool
    toolchain: Toolchain | None
    issue: str
    seconds: float | None
    suite: Result | None


class RemoteRunner(Runner):
    width = _AT_ONCE

    def __init__(self, executor: Any, *arguments: Any):
        super().__init__(*arguments)
        self._remote = Remote(executor)

    @cached_property
    def environment(self) -> str:
        return fingerprint(super().environment, "on workers")

    def run(
        self, snapshot: Files, job: Job, seconds: float | None = None, suite: Result | None = None
    ) -> Result:
        self.prepare(job)
        project = self.project
        order = _Order(
            fingerprint(self.trust_subject),
            project.whole,
            project.links,
            self.main,
            self.check,
            for_workers(self.settings),
            self.sandbox.foreign,
            self.dependencies.toolchain if self.dependencies else None,
            self.issue,
            seconds,
            suite,
        )
        groups = {"node": snapshot, "root": project.files, "extra": project.extras}
        files = {f"{kind}/{p}": file for kind, group in groups.items() for p, file in group.items()}
        result = self._remote.call(_run_there, files, order, job=job)
        # Workers are told no secret of ours, so they cannot hide one.
        messages = {test: redact(text, self._secrets) for test, text in result.messages.items()}
        output = redact(result.output, self._secrets)
        return replace(result, environment=self.environment, messages=messages, output=output)


def _run_there(files: Files, order: _Order) -> Result:
    def group(kind: str) -> dict[str, File]:
        return {p.partition("/")[2]: file for p, file in files.items() if p.startswith(kind + "/")}

    require_shared(order.links)
    folder = home("cache") / "remote" / order.name  # stays empty: the copy is shown here
    os.makedirs(folder, exist_ok=True)
    project = Project(folder, order.whole, group("root"), group("extra"), order.links)
    runner = Runner(
        project,
        order.main,
        order.check,
        order.settings,
        order.foreign,
        order.toolchain,
        order.issue,
    )
    remember_trust(runner.trust_subject)  # the sender was asked
    return runner.run(group("node"), Job(), order.seconds, order.suite)
