"""Asks a model for one branch, and turns its reply into a candidate."""

import random
import time
from collections.abc import Callable
from dataclasses import replace

from bonsai_nb.core.errors import EditError
from bonsai_nb.core.events import Provenance
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import Changes
from bonsai_nb.core.tree import Candidate
from bonsai_nb.fixing.prompts import SYSTEM, Brief, Prompt, variation
from bonsai_nb.models.base import Model, Reply, Request
from bonsai_nb.models.replies import split_blocks, split_reasoning, to_changes

Reader = Callable[[str], Changes]  # from an answer to the changes that it asks for


def ask(
    model: Model,
    brief: Brief,
    prompt: Prompt,
    index: int,
    job: Job,
    step: str,
    read: Reader | None = None,
) -> Candidate:
    """A reply that gives no usable change is still a candidate, with the reason."""
    strategy, approach, temperature = variation(brief.activity, index)

    def show(reply: Reply) -> None:
        doing = "writing" if reply.text else "thinking"
        job.progress(step, f"{doing}, {len(reply.text) + len(reply.reasoning):,} characters")

    job.progress(step, "reading the prompt")
    started = time.monotonic()
    seed = random.SystemRandom().randrange(2**31)
    request = Request(SYSTEM, prompt.text + approach, temperature, seed, prompt.answer_tokens)
    reply = model.reply(request, job, show)
    thought, answer = split_reasoning(reply.text)
    provenance = Provenance(
        activity=brief.activity,
        model=model.name,
        strategy=strategy,
        hint=brief.hint,
        prompt=prompt.text,
        reply=reply.text,
        prompt_tokens=reply.prompt_tokens,
        cached_tokens=reply.cached_tokens,
        tokens=reply.tokens or (len(reply.text) + len(reply.reasoning)) // 4,
        milliseconds=int((time.monotonic() - started) * 1000),
        warning=reply.warning,
    )
    changes: Changes = {}
    problem = ""
    try:
        if reply.cut_off:
            raise EditError("The reply was cut off at the length limit (see max_tokens, context).")
        may_remove = brief.activity == "refactor"
        changes = (
            read(answer) if read else to_changes(answer, brief.snapshot, prompt.shown, may_remove)
        )
    except EditError as error:
        problem = str(error)
    reasoning = "\n\n".join(filter(None, [reply.reasoning.strip(), thought, _prose(answer)]))
    return Candidate(changes, replace(provenance, reasoning=reasoning, problem=problem))


def _prose(answer: str) -> str:
    try:
        return split_blocks(answer)[0].partition("<<<<<<<")[0].strip()
    except EditError:
        return answer.partition("```")[0].strip()
