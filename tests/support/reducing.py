import os
import subprocess
import sys


def contents(folder):
    """Every file's bytes, and every link's target."""
    return {
        path.relative_to(folder).as_posix(): os.fsencode(os.readlink(path))
        if path.is_symlink()
        else path.read_bytes()
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def texts(result):
    return {path: file.data.decode() for path, file in result.files.items()}


def cli(folder, *words, **options):
    argv = [sys.executable, "-m", "bonsai_nb", *map(str, words)]
    options = {"stdin": subprocess.DEVNULL} | options if "input" not in options else options
    return subprocess.run(argv, cwd=folder, capture_output=True, text=True, **options)
