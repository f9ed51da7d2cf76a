"""Runs a notebook from top to bottom in a fresh kernel: python bonsai-run.py NOTEBOOK"""

import os
import sys
import tempfile

import nbclient
import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import CellExecutionError

with open(sys.argv[1], encoding="utf-8") as stream:
    text = stream.read()
if sys.argv[1].endswith(".ipynb"):
    notebook = nbformat.reads(text, 4)  # type: ignore[no-untyped-call]
else:
    cells = [nbformat.v4.new_code_cell(cell.strip("\n")) for cell in text.split("# %% bonsai")]  # type: ignore[no-untyped-call]
    notebook = nbformat.v4.new_notebook(cells=cells)  # type: ignore[no-untyped-call]

with tempfile.TemporaryDirectory() as scratch:
    os.environ.update(IPYTHONDIR=scratch, JUPYTER_RUNTIME_DIR=scratch)
    # This Python's own kernel, over files rather than ports.
    sockets = {} if os.name == "nt" else {"transport": "ipc", "ip": os.path.join(scratch, "k")}
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **sockets)
    try:
        nbclient.NotebookClient(notebook, manager, shutdown_kernel="immediate").execute(
            cleanup_kc=True
        )
    except CellExecutionError as error:
        sys.exit(f"The notebook fails with {error.ename}: {error.evalue}")
