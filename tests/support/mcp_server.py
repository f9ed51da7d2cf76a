"""A real MCP server that keeps notes in a file: `mcp_server.py FILE [PORT]`, on stdio or HTTP."""

import os
import sys
import time
from pathlib import Path

from mcp.server import MCPServer
from mcp.types import EmbeddedResource, TextResourceContents

server, notes = MCPServer("notes"), Path(sys.argv[1])


@server.tool()
def fetch() -> EmbeddedResource:
    text = TextResourceContents(uri="notes://all", text="All the notes.")
    return EmbeddedResource(type="resource", resource=text)


@server.tool()
def add(text: str, times: int = 1) -> str:
    """Adds a note."""
    with notes.open("a") as file:
        file.write(f"{text}\n" * times)
    return f"There are {len(notes.read_text().splitlines())} notes."


@server.tool()
def environment() -> str:
    """Shows the server's variables."""
    return "\n".join(f"{name}={value}" for name, value in os.environ.items())


@server.tool()
def hang() -> str:
    """Never answers."""
    time.sleep(600)
    return ""


@server.tool()
def crash() -> str:
    """Ends the server."""
    print("the disk is on fire", file=sys.stderr, flush=True)
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[2:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
    else:
        server.run()
