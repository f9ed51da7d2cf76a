"""Runs the cells of a notebook that is being reduced, with no kernel: quick_cells.py SCRIPT

IPython is started only for cells that need it. A real kernel checks the first and the last run.
"""

from __future__ import annotations

import ast
import os
import re
import sys
import traceback
import types

path = os.path.abspath(sys.argv[1])
with open(path, encoding="utf-8") as stream:
    cells = stream.read().split("# %% bonsai")
sys.path[0] = os.getcwd()
module = types.ModuleType("__main__")


def is_plain(cell: str) -> bool:
    try:
        ast.parse(cell)
    except SyntaxError:
        return False
    return not re.search(r"\b(get_ipython|display)\b", cell)


shell = None
if not all(map(is_plain, cells)):
    from IPython.core.interactiveshell import InteractiveShell

    os.environ["IPYTHONDIR"] = os.environ["TMPDIR"]
    shell = InteractiveShell.instance(user_module=module)
    shell.enable_gui = lambda gui=None: None  # type: ignore[method-assign]
ours, sys.modules["__main__"] = sys.modules["__main__"], module

line = 0
for cell in cells:
    above = line + len(cell) - len(cell.lstrip("\n"))
    line += cell.count("\n")
    try:
        source = cell.lstrip("\n")
        source = shell.transform_cell(source) if shell else source  # type: ignore[no-untyped-call]
        code = compile("\n" * above + source, path, "exec", 0x2000, dont_inherit=True)
        awaited = eval(code, vars(module))  # a cell may await
        if awaited is not None:
            import asyncio

            asyncio.run(awaited)
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        print("Traceback (most recent call last):", file=sys.stderr)
        for frame in frames or [traceback.FrameSummary(path, above + 1, "cell")]:
            print(
                f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}', file=sys.stderr
            )
        sys.exit(f"{type(error).__name__}: {error}")
