"""From a model's reply to the calls that are recorded. A malformed one says what is wrong."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from bonsai_nb.agent.tools.schemas import Tool
from bonsai_nb.core.errors import EditError
from bonsai_nb.core.events import Called
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.core.text import one_line
from bonsai_nb.core.transcript import Transcript
from bonsai_nb.models.base import Reply, ToolCall
from bonsai_nb.models.replies import split_reasoning
from bonsai_nb.models.tool_calls import FORM, find_call, looks_like_call, read_arguments

_BULKY = ("content", "old", "new", "diff", "summary", "reason")


def calls_in(
    reply: Reply, run: Transcript, tools: Mapping[str, Tool], redact: Callable[[str], str]
) -> list[Called]:
    thinking, answer = split_reasoning(reply.text)
    text = thought = answer.strip()
    calls = reply.calls
    if not calls:
        call, thought, end = find_call(answer)
        calls = [call] if call else []
        text = answer[:end].strip() if find_call(answer[end:])[0] else text
    reasoning = "\n\n".join(filter(None, [reply.reasoning.strip(), thinking, thought]))
    plain = Called(run=run.tasked.id, title="malformed reply", text=text)
    if reply.cut_off:
        problem = "Your reply was cut off at the length limit, so nothing was done. Write less."
        found = [plain.model_copy(update={"problem": problem})]
    elif calls:
        found = [
            _called(call, plain, index, run, tools, redact, is_native=bool(reply.calls))
            for index, call in enumerate(calls)
        ]
    elif run.tasked.chat and text and not looks_like_call(text):
        arguments = json.dumps({"summary": text})
        reasoning = reasoning.removesuffix(thought).strip()
        found = [plain.model_copy(update={"title": "done", "name": "done", "arguments": arguments})]
    else:
        wrong = "is not valid JSON" if looks_like_call(text) else "has no tool call"
        problem = (
            f"Your reply {wrong}. Make one call, like {FORM}. To finish, call done or give_up."
        )
        found = [plain.model_copy(update={"problem": problem, "text": redact(text)})]
    return [found[0].model_copy(update={"reasoning": redact(reasoning)}), *found[1:]]


def _called(
    call: ToolCall,
    plain: Called,
    index: int,
    run: Transcript,
    tools: Mapping[str, Tool],
    redact: Callable[[str], str],
    is_native: bool,
) -> Called:
    arguments = read_arguments(call.arguments)
    name = one_line(call.name, 64)
    facts: dict[str, Any] = {"name": name, "title": name, "is_further": index > 0}
    text = "" if index else plain.text
    try:
        if arguments is None:
            raise EditError("The arguments are not a valid JSON object.")
        if name not in tools:
            raise EditError(f"There is no tool `{name}`. The tools are: {', '.join(tools)}.")
        checked = tools[name].checked(arguments)
        brief = (str(value) for key, value in checked.items() if key not in _BULKY)
        facts["title"] = one_line(redact(" ".join([name, *brief])))
        facts["arguments"] = json.dumps(arguments, ensure_ascii=False)
        if is_native:  # nine letters and digits, which is what the strictest template takes
            facts["native"] = call.id or fingerprint(run.tasked.id, len(run.turns), index)[:9]
            facts["echo"] = call.echo
    except EditError as error:
        # Sent back as words, since a server may refuse a history with a broken call in it.
        if is_native:
            text += f"\n{name}({call.arguments})"
        facts["problem"] = redact(str(error))
    return plain.model_copy(update=facts | {"text": text.strip()})
