"""The table of tools, and what makes a call to one well formed."""

import importlib.util
import re
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from bonsai_nb.agent.tools import files, grep, web
from bonsai_nb.agent.tools.shell import shell
from bonsai_nb.agent.working_copy import Copy, ToolResult
from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import EditError, InputError
from bonsai_nb.core.job import Job
from bonsai_nb.core.secrets import Secrets
from bonsai_nb.core.text import one_line
from bonsai_nb.models.base import Signature
from bonsai_nb.run.runner import Runner

if TYPE_CHECKING:
    from bonsai_nb.agent.tools.mcp_client import Connection

# What a call needs before it is carried out depends on how far it reaches.
Reach = Literal["look", "change", "shell", "outside", "end"]


@dataclass(frozen=True)
class Tool:
    signature: Signature
    reach: Reach
    use: Callable[..., ToolResult]  # takes the copy, then the call's arguments
    is_ours: bool = True  # otherwise its server checks the arguments

    @property
    def usage(self) -> str:
        schema = self.signature.parameters
        required = schema.get("required", ())
        names = (n if n in required else f"{n}?" for n in schema.get("properties", ()))
        return f"{self.signature.name}({', '.join(names)})"

    def checked(self, given: dict[str, Any]) -> dict[str, Any]:
        if not self.is_ours:
            return given
        schema = self.signature.parameters
        arguments = {}
        for name, value in given.items():
            kind = schema["properties"].get(name, {}).get("type")
            if kind == "integer" and re.fullmatch(r"-?[0-9]{1,18}", str(value)):
                arguments[name] = int(value)
            elif kind == "string" and isinstance(value, str):
                arguments[name] = value  # type: ignore[assignment]
            elif value is not None:
                wrong = f"must be a JSON {kind}" if kind else "is not an argument"
                raise EditError(f"`{one_line(name, 40)}` {wrong}. Call {self.usage}.")
        if missing := [name for name in schema["required"] if name not in arguments]:
            raise EditError(f"`{missing[0]}` is missing. Call {self.usage}.")
        return arguments


def _tool(usage: str, description: str, reach: Reach, use: Callable[..., ToolResult]) -> Tool:
    name, *words = re.findall(r"\w+\??", usage)
    kinds = {w.rstrip("?"): {"type": "integer" if w == "line?" else "string"} for w in words}
    required = [word for word in words if not word.endswith("?")]
    schema = {"type": "object", "properties": kinds, "required": required}
    return Tool(Signature(name, description, schema), reach, use)


def _ending(copy: Copy, **said: str) -> ToolResult:
    return ToolResult(copy.redact("".join(said.values()).strip()))


def own_tools(runner: Runner, searcher: grep.Searcher, job: Job) -> list[Tool]:
    tools = [
        _tool("read(path, line?)", "show a file, from a line", "look", files.read),
        _tool("grep(pattern, path?)", "find lines by regex", "look", searcher.grep),
        _tool("glob(pattern)", "find files by name", "look", grep.glob),
        _tool("edit(path, old, new)", "replace text that occurs once", "change", files.edit),
        _tool("write(path, content)", "write a whole file", "change", files.write),
        _tool("patch(diff)", "apply a unified diff", "change", files.patch),
        _tool("delete(path)", "", "change", files.delete),
        _tool("rename(path, to)", "", "change", files.rename),
        _tool("shell(command)", "run a command", "shell", partial(shell, runner, job)),
        _tool("done(summary)", "finish, or answer the user", "end", _ending),
        _tool("give_up(reason)", "if you cannot finish", "end", _ending),
    ]
    if (settings := runner.settings).web:
        search, extract = (partial(use, settings, job) for use in (web.search, web.extract))
        tools.append(_tool("web_search(query)", "search the web", "outside", search))
        tools.append(_tool("web_extract(url)", "read a web page", "outside", extract))
    return tools


class Servers:
    """The user's MCP servers, started when a run first needs them."""

    def __init__(self) -> None:
        self._open: dict[str, Connection] = {}
        weakref.finalize(self, _close_all, self._open)

    def close(self) -> None:
        _close_all(self._open)

    def tools(self, settings: Settings, job: Job, warn: Callable[[str], None]) -> list[Tool]:
        """A server that fails to start is reported, and the run goes on without it."""
        if not settings.mcp:
            return []
        if not importlib.util.find_spec("mcp"):
            raise InputError(
                f"{settings.origin('mcp')} names MCP servers, which need the SDK: "
                'pip install "bonsai_nb[mcp]".'
            )
        tools = []
        for name in settings.mcp:
            connect = partial(self._connection, name, settings, job)
            try:
                tools += [_remote(name, connect, tool, job) for tool in connect().tools]
            except EditError as error:
                warn(Secrets.of(settings).redact(f"{error} Its tools are left out."))
        return tools

    def _connection(self, name: str, settings: Settings, job: Job) -> "Connection":
        """One that was lost is made again, for the next call. The call that it lost is not."""
        from bonsai_nb.agent.tools.mcp_client import Connection

        if name in self._open and self._open[name].is_lost:
            self._open.pop(name).close()
        if name not in self._open:
            job.progress("MCP", f"connecting to {name}")
            try:
                self._open[name] = Connection(name, settings.mcp[name], settings.mcp_timeout, job)
            finally:
                job.progress("MCP", None)
        return self._open[name]


def _close_all(connections: "dict[str, Connection]") -> None:
    while connections:
        connections.popitem()[1].close()


def _remote(server: str, connect: "Callable[[], Connection]", tool: Signature, job: Job) -> Tool:
    def use(copy: Copy, /, **arguments: Any) -> ToolResult:
        return connect().call(tool.name, arguments, job)

    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{server}__{tool.name}")[:64]
    signature = Signature(name, one_line(tool.description, 160), tool.parameters)
    return Tool(signature, "outside", use, is_ours=False)
