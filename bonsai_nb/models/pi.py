"""Models reached through the `pi` program, which keeps their credentials to itself."""

import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bonsai_nb.core import limits
from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import ModelError
from bonsai_nb.core.job import Job
from bonsai_nb.core.process import Child, OnLine
from bonsai_nb.core.secrets import redact
from bonsai_nb.core.text import clean
from bonsai_nb.models.base import Capacity, OnText, Reply, Request

INSTALL = "Install it with `npm install -g @earendil-works/pi-coding-agent` (Node 22.19 or later)."
_BARE = [
    *("--offline", "--no-session", "--no-tools", "--no-extensions", "--no-skills"),
    *("--no-prompt-templates", "--no-themes", "--no-context-files"),
]


@dataclass
class Pi:
    name: str
    settings: Settings

    def connect(self, job: Job) -> Capacity:
        # Pi matches names loosely, and would send the code to some other model.
        models = list_models(job)
        if self.name not in models:
            known = ", ".join(list(models)[:8]) or "none; run `pi` and use /login"
            origin = self.settings.origin("model")
            raise ModelError(f"Pi has no model {self.name} (from {origin}). It has: {known}.")
        return Capacity(self.settings.context or models[self.name])

    def reply(self, request: Request, job: Job, on_text: OnText) -> Reply:
        _, provider, model_id = self.name.split(":", 2)
        reply, ends = Reply(), list[dict[str, Any]]()

        def listen(line: bytes) -> None:
            event = _event(line)
            update = event.get("assistantMessageEvent", {})
            if event.get("type") == "auto_retry_start":
                reply.text = reply.reasoning = ""
            elif update.get("type") == "text_delta":
                reply.text += update["delta"]
            elif update.get("type") == "thinking_delta":
                reply.reasoning += update["delta"]
            elif event.get("type") == "message_end" and event["message"]["role"] == "assistant":
                ends.append(event["message"])
            on_text(reply)

        # Pi adds its working directory to the prompt, so that is an empty one.
        with tempfile.TemporaryDirectory(prefix="bonsai-") as folder:
            system = Path(folder, "system.txt")
            system.write_text(request.system, "utf-8")
            options = ["--mode", "json", "--provider", provider, "--model", model_id]
            options += ["--system-prompt", str(system), "--append-system-prompt", ""]
            with _start(options, Path(folder), listen) as child:
                child.send(request.as_one_text.encode(), close=True)
                ending = child.wait(
                    self.settings.model_timeout,
                    job,
                    until=lambda: len(reply.text) + len(reply.reasoning) > limits.REPLY_CHARACTERS,
                )
        if ending != "finished" or not ends:
            raise _failure(f"{self.name} gave no reply ({ending})", child)
        message, usage = ends[-1], ends[-1].get("usage", {})
        if message.get("stopReason") not in ("stop", "length"):  # Pi exits 0 all the same
            problem = redact(str(message.get("errorMessage", "aborted")))
            raise ModelError(f"{self.name} failed: {problem[:400]}")
        text = "".join(part.get("text", "") for part in message["content"])
        return Reply(
            clean(text),
            clean(reply.reasoning),
            prompt_tokens=usage.get("input", 0) + usage.get("cacheRead", 0),
            cached_tokens=usage.get("cacheRead", 0),
            tokens=usage.get("output", 0),
            cut_off=message["stopReason"] == "length",
        )


def list_models(job: Job) -> dict[str, int | None]:
    """The names of the models that Pi can use, with their context sizes."""
    answers: list[dict[str, Any]] = []

    def listen(line: bytes) -> None:
        if (event := _event(line)).get("id") == "list" and "data" in event:
            answers.append(event["data"])

    with (
        tempfile.TemporaryDirectory(prefix="bonsai-") as folder,
        _start(["--mode", "rpc"], Path(folder), listen) as child,
    ):
        child.send(b'{"id": "list", "type": "get_available_models"}\n')
        child.wait(60, job, until=lambda: bool(answers))
    if not answers:
        raise _failure(f"Pi did not list its models. {INSTALL} It said", child)
    return {f"pi:{m['provider']}:{m['id']}": m.get("contextWindow") for m in answers[0]["models"]}


def _start(options: list[str], folder: Path, listen: OnLine) -> Child:
    program = shutil.which("pi")
    if program is None:
        raise ModelError(f"There is no `pi` program on PATH. {INSTALL}")
    env = {name: value for name, value in os.environ.items() if name != "BONSAI_API_KEY"}
    env["PI_TELEMETRY"] = "0"
    return Child([program, *_BARE, *options], folder, env, listen, answers=True)


def _event(line: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):  # a stray print
        return {}


def _failure(what: str, child: Child) -> ModelError:
    said = " ".join(child.take_output().splitlines())
    return ModelError(redact(f"{what}: {said[-400:]}"))
