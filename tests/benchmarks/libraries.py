"""Real libraries for the benchmarks, fetched as source releases and kept under .cache/."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "benchmarks"


def sdist(package, version):
    """The unpacked source release."""
    folder = CACHE / f"{package}-{version}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", scratch]
            subprocess.run([*pip, "--no-binary", package, f"{package}=={version}"], check=True)
            (archive,) = Path(scratch).iterdir()
            with tarfile.open(archive) as tar:
                tar.extractall(f"{scratch}/out", filter="data")
            (root,) = Path(scratch, "out").iterdir()
            shutil.move(root, folder)
    return folder


def environment(requirements):
    """The Python of a virtual environment that has just these packages."""
    folder = CACHE / ("env-" + "-".join(sorted(requirements)).replace("==", ""))
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        uv = [sys.executable, "-m", "uv", "-q"]
        subprocess.run([*uv, "venv", "--clear", "-p", sys.executable, folder], check=True)
        install = ["pip", "install", "--compile-bytecode", "-p", python, *requirements]
        subprocess.run([*uv, *install], check=True)
        (folder / "ready").touch()
    return python


def npm_package(package, version):
    """The unpacked release."""
    folder = CACHE / f"npm-{package}-{version}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            pack = ["npm", "pack", "--silent", "--ignore-scripts", f"{package}@{version}"]
            subprocess.run(pack, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
            (archive,) = Path(scratch).iterdir()
            with tarfile.open(archive) as tar:
                tar.extractall(scratch, filter="data")
            shutil.move(Path(scratch, "package"), folder)
    return folder


def installed(package, version):
    """The folder of a release's importable files."""
    folder = CACHE / f"wheel-{package}-{version}"
    if not folder.exists():
        install = ["pip", "install", "--no-deps", "--target", folder, f"{package}=={version}"]
        subprocess.run([sys.executable, "-m", "uv", "-q", *install], check=True)
    return folder
