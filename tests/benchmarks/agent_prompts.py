"""The size of the agent's prompts on Django, and how much of each the next one reuses.

python tests/benchmarks/agent_prompts.py [--only prompts|live]

`prompts` scripts the replies, and has llama.cpp process and count every request. `live` lets the
test model answer, on a small project, and counts the calls that are well formed. A reply that
rambles past 300 tokens is cut off, and is not.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import httpx
from libraries import CACHE, sdist

import bonsai_nb as bonsai
from bonsai_nb.core.config import Settings
from bonsai_nb.core.job import Job
from bonsai_nb.models import embedded
from bonsai_nb.session.handles import state_of, transcript_of

sys.path.append(str(Path(__file__).parents[1]))
from support.agent import DONE, call
from support.samples import BUGGY, ROOT, write
from support.server import ModelServer, delta

GGUF = CACHE.parent / "smol.gguf"
TASK = "slugify() drops underscores at the ends of a value. Make it keep them."
TEXT = "django/utils/text.py"
REPLIES = [
    call("grep", pattern="def slugify"),
    call("read", path=TEXT, line=440),
    call("glob", pattern="tests/utils_tests/test_t*.py"),
    call("edit", path=TEXT, old='.strip("-_")', new='.strip("-")'),
    call("shell", command=f"tail -n 30 {TEXT}"),
    call("grep", pattern=r"\bslugify\(", path="tests"),
    *(call("read", path=f"django/utils/{name}.py") for name in ("html", "http", "encoding")),
    *(call("grep", pattern=f"def {name}") for name in ("capfirst", "urlize", "unescape")),
    DONE,
]
LIVE_TASKS = [
    "Read calc.py, then say what add returns.",
    "add in calc.py subtracts. Make it add.",
    "Create hello.txt with the word hello.",
    "Which files are in this project?",
]


def counted_by(runtime, text):
    """Answers with `text`, and with the counts that llama.cpp gives for the same request."""

    def answer(request):
        system, *later = request.body["messages"]
        # The test model's template has no place for tools. Others list them in the system message.
        tools = "".join(f"\n{json.dumps(tool)}" for tool in request.body.get("tools", ()))
        messages = [system | {"content": system["content"] + tools}, *later]
        counts = httpx.post(
            f"{runtime.url}/chat/completions",
            json={"messages": messages, "max_tokens": 1},
            headers={"Authorization": f"Bearer {runtime.key}"},
            timeout=900,
            trust_env=False,
        ).json()["usage"]
        request.stream([delta("stop", content=text), {"choices": [], "usage": counts}])

    return answer


def prompts():
    server = ModelServer()
    for form in ("schema", "auto"):  # the shortest, and the longest: native calls offered too
        embedded.stop()
        runtime = embedded.Embedded(str(GGUF), Settings())._server(Job()).address
        arrivals = []
        answers = [counted_by(runtime, text) for text in REPLIES]
        server.reset(
            lambda r, a=arrivals, f=answers[0]: a.append(time.process_time()) or f(r), *answers[1:]
        )
        server.context, started = embedded.CONTEXT, time.process_time()
        session = bonsai.repo(sdist("django", "5.1.4")).session(
            tests="none", model="openai:scripted", base_url=server.url, tool_calls=form
        )
        state_of(session).print = lambda _: None
        run = session.agent(TASK)
        assert run.ok and not any(step.failed for step in run.steps)
        calls = [turn.called for turn in transcript_of(run).turns]
        reused = [
            min(1, later.cached_tokens / earlier.prompt_tokens)
            for earlier, later in pairwise(calls)
            if later.compacted == earlier.compacted
        ]
        print(
            f"{form}: {len(session.root.snapshot):,} files; first prompt {calls[0].prompt_tokens} "
            f"tokens, sent after {arrivals[0] - started:.1f} CPU-seconds; largest "
            f"{max(made.prompt_tokens for made in calls):,}; {len(reused)} later steps reuse at "
            f"least {min(reused):.1%} of the prompt before; {len(calls) - 1 - len(reused)} compact",
            flush=True,
        )
    server.close()


def live():
    for task in LIVE_TASKS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = write(Path(scratch, "calc"), {"calc.py": BUGGY})
            session = bonsai.repo(folder).session(tests="none", model=str(GGUF), max_tokens=300)
            state_of(session).print = lambda _: None
            run = session.agent(task)
            formed = sum(not turn.called.problem for turn in transcript_of(run).turns)
            tools = " ".join(step.tool or "?" for step in run.steps)
            print(
                f"{task} {run.state}; {formed} of {len(run.steps)} well formed: {tools}", flush=True
            )


def main():
    parts = {"prompts": prompts, "live": live}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts)
    if not GGUF.exists():
        GGUF.parent.mkdir(exist_ok=True)
        subprocess.run([sys.executable, ROOT / "tests/support/make_test_gguf.py", GGUF], check=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["BONSAI_HOME"] = home
        for part in parser.parse_args().only or parts:
            parts[part]()


if __name__ == "__main__":
    main()
