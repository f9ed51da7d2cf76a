"""Real tools from npm, PyPI and conda-forge, each installed into .cache/ the first time it is used."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import uv
from filelock import FileLock

from support.samples import ROOT, require


def _installed(name, argv_for):
    path = ROOT / ".cache" / name
    path.parent.mkdir(exist_ok=True)
    ready = Path(f"{path}.ready")
    with FileLock(f"{path}.lock"):
        if not ready.exists():
            shutil.rmtree(path, ignore_errors=True)
            argv = argv_for(path)
            require(shutil.which(argv[0]), argv[0])
            made = subprocess.run(argv, capture_output=True, text=True)
            problem = f"{name}, which could not be fetched: {made.stderr[-500:]}"
            require(made.returncode == 0, problem)
            ready.touch()
    return path


def from_npm(name, *packages):
    return _installed(
        name, lambda path: ["npm", "install", "--no-audit", *packages, "--prefix", path]
    )


def one_file_from_npm(name, package, file):
    """Its text, with none of the package's dependencies."""

    def pack(path):
        path.mkdir()
        return ["npm", "pack", package, "--pack-destination", path]

    with tarfile.open(next(_installed(name, pack).glob("*.tgz"))) as archive:
        return archive.extractfile(f"package/{file}").read().decode()


def from_pypi(name, *packages):
    """A folder for PYTHONPATH, with their programs in bin/."""
    install = [uv.find_uv_bin(), "pip", "install", "--python", sys.executable]
    return _installed(name, lambda path: [*install, *packages, "--target", path])


def from_conda(name, *packages):
    create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
    return _installed(name, lambda path: [*create, *packages, "--prefix", path])


def put_on_path(monkeypatch, folder):
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
