"""Runs a notebook from top to bottom in a fresh kernel: python bonsai-run.py NOTEBOOK

It needs only ipykernel. It prints what the cells print, and stops at the first error.
"""

from __future__ import annotations

import json
import os
import re
import sys
import tempfile
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager


def cells_of(path: str) -> list[tuple[str, int, str]]:
    """For each cell, a name, the number of lines above it under that name, and its source."""
    with open(path, encoding="utf-8") as stream:
        text = stream.read()
    if path.endswith(".ipynb"):
        code = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
        return [(f"cell {n}", 0, "".join(cell["source"])) for n, cell in enumerate(code, 1)]
    cells, line = [], 0
    for cell in text.split("# %% bonsai"):
        source = cell.lstrip("\n")
        cells.append((os.path.abspath(path), line + len(cell) - len(source), source))
        line += cell.count("\n")
    return [cell for cell in cells if cell[2]]


def show(message: dict[str, Any]) -> None:
    content = message["content"]
    if message["msg_type"] == "stream":
        print(content["text"], end="", flush=True)
    elif "text/plain" in content.get("data", {}):
        print(content["data"]["text/plain"], flush=True)


def traceback_of(error: dict[str, Any], cells: list[tuple[str, int, str]]) -> str:
    """In Python's own form. The last of `cells` is the one that raised."""
    text = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error["traceback"]))
    places = re.findall(r"(?m)^ *(?:Cell In ?\[(\d+)\], line |File (\S.*?):)(\d+)", text)
    lines = ["Traceback (most recent call last):"]
    for count, path, line in places or [(len(cells), "", 1)]:
        name, above = cells[int(count) - 1][:2] if count else (os.path.expanduser(path), 0)
        lines.append(f'  File "{name}", line {above + int(line)}')
    return "\n".join([*lines, f"{error['ename']}: {error['evalue']}"])


def main() -> None:
    cells = cells_of(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(IPYTHONDIR=scratch, JUPYTER_RUNTIME_DIR=scratch)
        # This Python's own kernel, over files rather than ports.
        sockets = {} if os.name == "nt" else {"transport": "ipc", "ip": os.path.join(scratch, "k")}
        manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **sockets)
        manager.start_kernel()
        client = manager.client()
        try:
            client.wait_for_ready(60)
            for number, (_, _, source) in enumerate(cells, 1):
                if error := run(manager, client, source):
                    sys.exit(traceback_of(error, cells[:number]))
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)


def run(manager: KernelManager, client: Any, source: str) -> dict[str, Any] | None:
    request = client.execute(source, allow_stdin=False)
    while True:
        message = answer(manager, client.iopub_channel, request)
        if message["content"].get("execution_state") == "idle":
            break
        show(message)
    reply: dict[str, Any] = answer(manager, client.shell_channel, request)["content"]
    return reply if reply["status"] == "error" else None


def answer(manager: KernelManager, channel: Any, request: str) -> Any:
    while manager.is_alive():
        if channel.socket.poll(200):
            message = channel.get_msg()
            if message["parent_header"].get("msg_id") == request:
                return message
    sys.exit("The kernel died.")


main()
