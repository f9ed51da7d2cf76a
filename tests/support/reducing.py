import os
import random
import subprocess
import sys
import tempfile

import bonsai_nb as bonsai
from support.samples import write


def contents(folder):
    """Every file's bytes, and every link's target."""
    return {
        path.relative_to(folder).as_posix(): os.fsencode(os.readlink(path))
        if path.is_symlink()
        else path.read_bytes()
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def reduced(files, command, **options):
    """The verified result, for a new project beside the test's own folder."""
    project = write(tempfile.mkdtemp(dir=os.path.abspath("..")), files)
    result = bonsai.reduce(command, project, **{"final_runs": 1} | options)
    assert result.verified, result.problems
    return result


def tangle(seed):
    """A random project, whose failure needs some statements that look like all the others."""
    chance, files = random.Random(seed), {}
    needed = chance.sample(range(24), 5)
    for module in range(4):
        calls = "".join(f"state.seen.add({module * 6 + n})\n" for n in range(6))
        files[f"m{module}.py"] = (
            f"# Part {module}.\nimport state\n{calls}\n\ndef spare():\n    pass\n"
        )
    steps = "".join(f"import m{n}\n" for n in range(4))
    mask = sum(1 << n for n in needed)
    return files | {
        "state.py": "seen = set()\n",
        "main.py": f"import state\n{steps}1 / ({mask} & ~sum(1 << n for n in state.seen))\n",
    }


def texts(result):
    return {path: file.data.decode() for path, file in result.files.items()}


def cli(folder, *words, **options):
    argv = [sys.executable, "-m", "bonsai_nb", *map(str, words)]
    options = {"stdin": subprocess.DEVNULL} | options if "input" not in options else options
    return subprocess.run(argv, cwd=folder, capture_output=True, text=True, **options)
