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
        calls = "".join(f"    seen.add({module * 6 + n})\n" for n in range(6))
        files[f"m{module}.py"] = (
            f"# Part {module}.\ndef fill(seen):\n{calls}\n\ndef spare():\n    pass\n"
        )
    steps = "".join(f"import m{n}\nm{n}.fill(seen)\n" for n in range(4))
    return files | {
        "main.py": f"seen = set()\n{steps}1 / ({sum(1 << n for n in needed)} & ~sum(1 << n for n in seen))\n"
    }


def texts(result):
    return {path: file.data.decode() for path, file in result.files.items()}


def cli(folder, *words, **options):
    argv = [sys.executable, "-m", "bonsai_nb", *map(str, words)]
    options = {"stdin": subprocess.DEVNULL} | options if "input" not in options else options
    return subprocess.run(argv, cwd=folder, capture_output=True, text=True, **options)
