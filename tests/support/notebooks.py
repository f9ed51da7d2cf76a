"""Small notebook files, as Jupyter saves them, and a real kernel."""

import contextlib
import json
from pathlib import Path

from jupyter_client.manager import start_new_kernel


def code(source, value=None, printed=None, error=None, tags=(), ran=True):
    outputs = []
    if printed is not None:
        outputs.append({"name": "stdout", "output_type": "stream", "text": printed})
    if value is not None:
        shown = {"data": {"text/plain": value}, "execution_count": 1, "metadata": {}}
        outputs.append(shown | {"output_type": "execute_result"})
    if error:
        outputs.append({"ename": error, "evalue": "", "output_type": "error", "traceback": []})
    return {
        "cell_type": "code",
        "execution_count": 1 if ran else None,
        "metadata": {"tags": list(tags)} if tags else {},
        "outputs": outputs,
        "source": source.splitlines(keepends=True),
    }


def save(path, *cells, kernel="python3"):
    title = {"cell_type": "markdown", "metadata": {}, "source": ["# Café"]}
    metadata = {"kernelspec": {"display_name": kernel, "language": "python", "name": kernel}}
    content = {"cells": [title, *cells], "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", "utf-8")
    return path


@contextlib.contextmanager
def kernel():
    """Gives a function that runs a cell in a real kernel, and returns what it printed or raised."""
    manager, client = start_new_kernel()

    def run(cell, id=""):
        client.session.metadata = {"cellId": id}
        texts = []

        def keep(message):
            content = message["content"]
            error = "ename" in content and f"{content['ename']}: {content['evalue']}"
            texts.append(content.get("text") or error or "")

        client.execute_interactive(cell, output_hook=keep, timeout=180, stop_on_error=False)
        return "".join(texts)

    try:
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
