"""Which Python and which programs a check runs with."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bonsai_nb.core.snapshot import fingerprint

PYTHON = "{python}"  # in a command, the interpreter that the project is run with
_BIN = "Scripts" if sys.platform == "win32" else "bin"


@dataclass(frozen=True)
class Interpreter:
    python: str
    search_path: str

    @classmethod
    def of(cls, folder: Path | None) -> Self:
        """The project's virtual environment if it has one, else the one that we run in."""
        ours, path = str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)
        for name in (".venv", "venv") if folder else ():
            assert folder
            python = folder / name / _BIN / Path(sys.executable).with_stem("python").name
            python = python if sys.platform == "win32" else python.with_name("python")
            if python.exists():
                return cls(str(python), os.pathsep.join([str(python.parent), path, ours]))
        # In a notebook `python` means the kernel's. In a terminal it means what the shell finds.
        is_kernel = "ipykernel" in sys.modules
        return cls(sys.executable, os.pathsep.join([ours, path] if is_kernel else [path, ours]))

    def packages(self) -> str:
        """Changes when a package is installed, upgraded or removed."""
        first = Path(self.search_path.partition(os.pathsep)[0]).parent
        folders = {
            f for prefix in (first, Path(self.python).parent.parent) for f in sites_under(prefix)
        }
        names = [found.name for folder in folders for found in folder.glob("*.dist-info")]
        return fingerprint(os.path.realpath(self.python), sorted(names))

    def needs(self, program: Path) -> list[Path]:
        """What must stay readable for `program` and our Python to start."""
        paths = [Path(sys.prefix), Path(sys.base_prefix), *toolchain_homes().values()]
        paths += [
            Path(entry) for entry in self.search_path.split(os.pathsep) if os.path.isabs(entry)
        ]
        for executable in (program, program.resolve(), Path(self.python)):
            for real in (executable, executable.with_name("python").resolve()):
                if real.parent.name in (_BIN, "shims") and not _is_users_own(real.parent.parent):
                    paths.append(real.parent.parent)
        for site in [site for prefix in paths for site in sites_under(prefix)]:
            for file in site.glob("*.pth"):  # editable installs
                lines = file.read_text("utf-8-sig", "replace").splitlines()
                paths += [Path(line) for line in lines if os.path.isabs(line)]
        return paths


def sites_under(prefix: Path) -> list[Path]:
    return [*prefix.glob("lib/python*/site-packages"), *prefix.glob("Lib/site-packages")]


def _is_users_own(folder: Path) -> bool:
    return folder in (Path.home(), Path.home() / ".local")


def toolchain_homes() -> dict[str, Path]:
    """Compilers that live in the home folder, and the variables by which they are found."""
    usual = {"RUSTUP_HOME": Path.home() / ".rustup", "JAVA_HOME": None}
    homes = {
        name: Path(os.environ[name]) if name in os.environ else path for name, path in usual.items()
    }
    return {name: path for name, path in homes.items() if path and path.is_dir()}
