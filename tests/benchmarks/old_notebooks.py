"""Mends every notebook under a folder with no model: python old_notebooks.py FOLDER [PATTERN]

They run confined, with the network off, in the nearest `.venv` above each. A notebook that is
mended to its end is then run from the top by nbclient, which shares no code with the judge.
"""

import argparse
import ast
import gc
import re
import time
from collections import Counter
from pathlib import Path

import bonsai_nb as bonsai
from bonsai_nb.core.edits import parse_python, text_of
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import File
from bonsai_nb.run.commands import Command
from bonsai_nb.run.interpreter import PYTHON
from bonsai_nb.session.handles import state_of

# It needs a file or a download that is not there.
LACKS_DATA = re.compile(
    r"FileNotFoundError|URLError|ConnectionError|gaierror|No such file|not found\."
)
IN_A_KERNEL = """
import nbclient, nbformat, os, sys
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
os.environ["IPYTHONDIR"] = os.environ["JUPYTER_RUNTIME_DIR"] = tmp = os.environ["TMPDIR"]
book = nbformat.read("mended.ipynb", 4)
for cell in book.cells:
    if any(output.output_type == "error" for output in cell.get("outputs", [])):
        cell.metadata.tags = ["raises-exception"]
specs = KernelSpecManager(kernel_dirs=[])
manager = AsyncKernelManager(kernel_spec_manager=specs, transport="ipc", ip=tmp + "/k")
nbclient.NotebookClient(book, manager, kernel_name="python3").execute(cleanup_kc=True)
"""


def reaches_the_end(node):
    return not node.result.named("missing") and all("output" in t for t in node.result.failing)


def is_gutted(node):
    """Whether a changed cell has lost a statement."""

    def size(files, path):
        tree = parse_python(text_of(path, files[path]))
        statements = [n for n in ast.walk(tree) if isinstance(n, ast.stmt)] if tree else []
        return sum(not isinstance(n, ast.Pass | ast.Import | ast.ImportFrom) for n in statements)

    root = node.session.root.snapshot
    return any(size(node.snapshot, path) < size(root, path) for path in node.changed_files)


def runs_in_a_kernel(node, seconds):
    state = state_of(node.session)
    files = {
        **node.snapshot,
        "mended.ipynb": File(state.project.cells.notebook.with_sources(node.cells)),
    }
    place = state.judge.runner.prepare(Job())
    seen = place.run(files, Command((PYTHON, "-c", IN_A_KERNEL), seconds), Job())
    if seen.exit_code:
        print("   ", seen.ending, seen.output.strip()[-300:])
    return seen.exit_code == 0


def lacks_data(node):
    """Whether the first cell that raises wants a file or a download."""
    result = node.result
    first = next(test for test in result.failing if "output" not in test)
    return first in result.obstacles or LACKS_DATA.search(result.headline(first))


def mend(path, options):
    """What became of it, and its best node."""
    settings = {"timeout": options.cell_seconds, "search_seconds": options.search_seconds}
    session = bonsai.Session(path, model="search", **settings)
    state_of(session).print = lambda text: None
    root = session.root
    if reaches_the_end(root):
        return ["ran already"], root
    if lacks_data(root):
        return ["lacks data"], root
    session.fix(1)
    node = next(iter(session.ranked), root)
    if not reaches_the_end(node):
        if lacks_data(node):
            return ["lacks data"], node
        return ["stuck", *(["further"] if node.verdict == "PARTIAL" else [])], node
    outcomes = ["mended", node.verdict, *(["gutted"] if is_gutted(node) else [])]
    if options.verify and not runs_in_a_kernel(node, 20 * options.cell_seconds):
        outcomes = ["stuck", "fails in a real kernel"]
    return outcomes, node


def remaining(node):
    """Each error, under the line that raises it."""
    result = node.result
    for test in (test for test in result.failing if "output" not in test):
        lines = re.findall(r'cell-\d+\.py", line .*\n +(.*)', result.messages.get(test, ""))
        yield f"{test}: {lines[-1][:120] if lines else ''}\n        {result.headline(test)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pattern", nargs="?", default="", help="Only the paths that match this.")
    parser.add_argument("--cell-seconds", type=float, default=20, help="A slower cell is too slow.")
    parser.add_argument("--search-seconds", type=float, default=5)
    parser.add_argument("--verify", action="store_true", help="Run the mended ones with nbclient.")
    parser.add_argument("--diff", action="store_true", help="Show the mends, or what remains.")
    options = parser.parse_args()
    counts, with_outputs = Counter(), Counter()
    for path in sorted(options.folder.rglob("*.ipynb")):
        name = str(path.relative_to(options.folder))
        if not re.search(options.pattern, name) or "/." in f"/{name}":
            continue
        started = time.monotonic()
        try:
            outcomes, node = mend(path, options)
            why = "\n    ".join([node.reason, *(remaining(node) if options.diff else ())])
            why += f"\n{node.diff}" if options.diff and "mended" in outcomes else ""
            del node
        except bonsai.BonsaiError as error:
            outcomes, why = ["refused"], str(error)
        gc.collect()  # which ends its checkpoints
        counts.update(outcomes)
        if '"output_type"' in path.read_text("utf-8"):
            with_outputs.update(outcomes)
        print(
            f"{name}: {', '.join(outcomes)}, {time.monotonic() - started:.0f} s\n    {why}",
            flush=True,
        )
    print("All:", dict(counts))
    print("With saved outputs:", dict(with_outputs))
    print(
        f"{counts['mended']} of {counts['mended'] + counts['stuck']} that fail with their data at hand now run to the end."
    )


if __name__ == "__main__":
    main()
