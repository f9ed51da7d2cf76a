"""Reports values and the state at a failure, for a task that asks for "values" or to "mend"."""

from __future__ import annotations

import ast
import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

from bonsai_probe import raised, tracer, values

_FAILURES = 20

_described = 0


def failed(
    emit: Callable[..., None], task: dict[str, Any], test: str, error: BaseException
) -> None:
    global _described
    _described += 1
    if test in task.get("ignored", ()) or _described > _FAILURES:
        return
    found: dict[str, Any] = {"raised": raised.describe(error, tracer.project_path)}
    is_to_mend = "mend" in task and not isinstance(error, AssertionError)
    if is_to_mend:
        from bonsai_probe import mends

        folder = os.environ["BONSAI_COPY"]
        found.update(mends.diagnose(error, tracer.project_path, folder, **task["mend"]))
    emit("failed", test=test, **found)
    if is_to_mend:  # the mends were rehearsed on the live values, so nothing after it would be true
        os._exit(1)


@contextlib.contextmanager
def assignments(
    emit: Callable[..., None], namespace: dict[str, Any], code: ast.AST
) -> Iterator[None]:
    before = values.bindings(namespace)
    try:
        yield
    finally:
        emit("assigned", values=values.assigned(namespace, before, code))
