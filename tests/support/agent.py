"""What a scripted model says to the agent, and a real bug for it to fix."""

import json
import shutil
import subprocess
from pathlib import Path

from benchmarks.libraries import sdist

from support.samples import ROOT, require
from support.server import delta


def call(name, /, **arguments):
    """A tool call as JSON in the reply's text."""
    return json.dumps({"name": name, "arguments": arguments})


def native(*calls):
    """A reply of native tool calls, from `call` texts, with each one's arguments in pieces."""
    chunks = []
    for index, made in enumerate(map(json.loads, calls)):
        text = json.dumps(made["arguments"])
        first = {"index": index, "id": f"call_{index}", "function": {"name": made["name"]}}
        rest = (
            {"index": index, "function": {"arguments": text[at : at + 7]}}
            for at in range(0, len(text), 7)
        )
        chunks += [delta(tool_calls=[piece]) for piece in (first, *rest)]
    return lambda request: request.stream([*chunks, delta("tool_calls")])


DONE = call("done", summary="Finished.")
READ = call("read", path="calc.py")
FIX = call("edit", path="calc.py", old="a - b", new="a + b")


def sent(server):
    """Everything that the model was told."""
    return json.dumps(server.requests, ensure_ascii=False)


class RealBug:
    """Jinja 3.1.4, whose `int` filter lets an OverflowError out. The replies are written here."""

    path = "src/jinja2/filters.py"
    old = "            return int(float(value))\n        except (TypeError, ValueError):"
    new = old.replace("ValueError", "ValueError, OverflowError")
    tests = ("tests/test_filters.py", "-k", "int")

    def __init__(self, folder):
        cases = json.loads((ROOT / "tests" / "benchmarks" / "bugs.json").read_text())["cases"]
        case = next(case for case in cases if case["name"] == "jinja2-int-overflow")
        try:
            source = sdist(case["package"], case["buggy_version"])
        except subprocess.CalledProcessError:
            require(False, "Jinja's source release, which could not be fetched")
        self.folder = Path(shutil.copytree(source, folder / "jinja"))
        self.issue, self.test = folder / "issue.md", folder / "test_overflow.py"
        self.issue.write_text(f"{case['issue_title']}\n\n{case['issue_body']}")
        self.test.write_text(case["regression_test"])
        example = "import jinja2; print(jinja2.Template('{{ c|int(-1) }}').render(c='52e7781'))"
        self.replies = [
            call("grep", pattern="def do_int"),
            call("read", path=self.path, line=965),
            call("edit", path=self.path, old=self.old, new=self.new),
            call("shell", command=f'python -c "{example}"'),
            call("done", summary="`int` now gives the default for a number too large to convert."),
        ]
