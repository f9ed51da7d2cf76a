"""Asks a model for one branch, and turns its reply into a candidate."""

import random
import time
from dataclasses import replace

from bonsai_nb.core import controls
from bonsai_nb.core.branch import Candidate
from bonsai_nb.core.errors import EditError
from bonsai_nb.core.events import Provenance
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import Changes
from bonsai_nb.core.text import one_line
from bonsai_nb.fix.prompts import SYSTEM, Brief, Prompt
from bonsai_nb.fix.recipes import Recipe
from bonsai_nb.models.base import Model, Reply, Request
from bonsai_nb.models.replies import declined, split_blocks, split_reasoning, wanted

_QUESTIONS = 2  # times that one branch may ask to see more


def ask(
    model: Model,
    recipe: Recipe,
    brief: Brief,
    prompt: Prompt,
    *,
    index: int,
    job: Job,
    step: str,
) -> Candidate:
    """A reply that gives no usable change is still a candidate, with the reason."""
    strategy, approach, temperature = recipe.variation(index)

    def show(reply: Reply) -> None:
        doing = "writing" if reply.text else "thinking"
        job.progress(step, f"{doing}, {len(reply.text) + len(reply.reasoning):,} characters")

    started = time.monotonic()
    seed = random.SystemRandom().randrange(2**31)
    replies: list[Reply] = []
    while True:
        job.progress(step, "reading the prompt")
        request = Request(
            SYSTEM,
            prompt.text + approach,
            temperature,
            seed,
            prompt.answer_tokens,
            form="" if prompt.may_ask else prompt.form,
        )
        reply = model.reply(request, job, show)
        replies.append(reply)
        names = wanted(split_reasoning(reply.text)[1]) if prompt.may_ask else []
        if not names:
            break
        more = tuple(dict.fromkeys([*names, *brief.wanted]))
        brief = replace(brief, wanted=more, may_ask=len(replies) < _QUESTIONS)
        prompt = recipe.prompt(brief, model.connect(job).context)
    thought, answer = split_reasoning(reply.text)
    provenance = Provenance(
        activity=brief.activity.name,
        model=model.name,
        strategy=strategy,
        hint=brief.placeholders.hide(brief.hint),
        prompt=prompt.text,
        reply=reply.text,
        prompt_tokens=sum(each.prompt_tokens for each in replies),
        cached_tokens=sum(each.cached_tokens for each in replies),
        tokens=sum(each.tokens or each.characters // 4 for each in replies),
        milliseconds=int((time.monotonic() - started) * 1000),
        warning=reply.warning,
    )
    changes: Changes = {}
    problem = ""
    try:
        if reply.cut_off:
            raise EditError(f"The reply was cut off at the length limit {controls.SEE_MAX_TOKENS}.")
        if (why := declined(answer)) is not None:
            raise EditError(f"The model has no edit: {one_line(why, 400) or 'it gives no reason.'}")
        if names := wanted(answer):
            raise EditError(f"The reply has no edit, and still asks to see {', '.join(names)}.")
        found = recipe.read_reply(brief.placeholders.restore(answer), brief, prompt)
        brief.placeholders.require_kept(brief.snapshot, found)
        changes = found
    except EditError as error:
        problem = brief.placeholders.redact(str(error))
    reasoning = "\n\n".join(filter(None, [reply.reasoning.strip(), thought, _prose(answer)]))
    return Candidate(changes, replace(provenance, reasoning=reasoning, problem=problem))


def _prose(answer: str) -> str:
    try:
        return split_blocks(answer)[0].partition("<<<<<<<")[0].strip()
    except EditError:
        return answer.partition("```")[0].strip()
