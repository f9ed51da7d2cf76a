"""Which Python and which programs a check runs with."""

import os
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, Self

from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.run import environments

PYTHON = "{python}"  # in a command, the interpreter that the project is run with
_BIN = "Scripts" if sys.platform == "win32" else "bin"
Source = Literal["ours", "activated", "project"]


@dataclass(frozen=True)
class Interpreter:
    python: str
    search_path: str
    source: Source = "ours"

    @classmethod
    def of(cls, folder: Path | None) -> Self:
        """The environment that the user would run this folder's code in. With none, ours."""
        # In a notebook `python` means the kernel's. In a terminal it means what the shell finds.
        is_kernel = "ipykernel" in sys.modules
        if folder:
            chosen, default = ([], []) if is_kernel else environments.activated()
            if own := cls.first_of([folder / ".venv", folder / "venv"]):
                return own
            found = (
                cls.first_of(chosen, "activated")
                or cls.first_of(environments.managed(folder))
                or cls.first_of(default, "activated")
            )
            if found and Path(found.python).parent != Path(sys.executable).parent:
                return found
        ours, path = str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)
        return cls(sys.executable, os.pathsep.join([ours, path] if is_kernel else [path, ours]))

    @classmethod
    def first_of(cls, prefixes: Iterable[Path], source: Source = "project") -> Self | None:
        """The first of these environments that has a Python."""
        names = ("Scripts/python.exe", "python.exe") if sys.platform == "win32" else ("bin/python",)
        for python in (prefix / name for prefix in prefixes for name in names):
            if os.path.exists(python):
                rest = [os.environ.get("PATH", os.defpath), os.path.dirname(sys.executable)]
                return cls(str(python), os.pathsep.join([str(python.parent), *rest]), source)
        return None

    def import_path(self) -> list[str]:
        if self.python == sys.executable:
            return sys.path
        folder = Path(self.python).parent
        return [str(site) for prefix in (folder.parent, folder) for site in sites_under(prefix)]

    def behind(self, program: str) -> str:
        """The Python that a command starts, as a user would write it; nothing if it is not one."""
        found = self.python if program == PYTHON else shutil.which(program, path=self.search_path)
        if not found or not Path(found).name.startswith(("python", "pytest")):
            return ""
        path = Path(found)
        return str("~" / path.relative_to(Path.home()) if Path.home() in path.parents else path)

    def packages(self) -> str:
        """Changes when a package is installed, upgraded or removed."""
        first = Path(self.search_path.partition(os.pathsep)[0]).parent
        folders = {
            f for prefix in (first, Path(self.python).parent.parent) for f in sites_under(prefix)
        }
        names = [
            name for site in folders for name in _names_in(site) if name.endswith(".dist-info")
        ]
        return fingerprint(os.path.realpath(self.python), sorted(names))

    def needs(self, program: Path) -> list[Path]:
        """What must stay readable for `program` and our Python to start."""
        paths = [Path(sys.prefix), Path(sys.base_prefix), *toolchain_homes().values()]
        paths += [
            Path(entry) for entry in self.search_path.split(os.pathsep) if os.path.isabs(entry)
        ]
        for executable in dict.fromkeys([program, program.resolve(), Path(self.python)]):
            for real in (executable, executable.with_name("python").resolve()):
                if real.parent.name in (_BIN, "shims") and not _is_users_own(real.parent.parent):
                    paths.append(real.parent.parent)
        paths = list(dict.fromkeys(paths))
        for site in [site for prefix in paths for site in sites_under(prefix)]:
            for name in _names_in(site):
                if name.endswith(".pth"):  # editable installs
                    lines = (site / name).read_text("utf-8-sig", "replace").splitlines()
                    paths += [Path(line) for line in lines if os.path.isabs(line)]
        return paths


@cache
def our_pytest() -> str:
    """The folder that it is in, from which an environment that lacks it may borrow it."""
    found = find_spec("pytest")
    return str(Path(found.origin).parents[1]) if found and found.origin else ""


def sites_under(prefix: Path) -> list[Path]:
    """Every run asks this of each entry of PATH, for which `glob` is too slow."""
    pythons = [f"lib/{name}" for name in _names_in(f"{prefix}/lib") if name.startswith("python")]
    sites = (f"{prefix}/{folder}/site-packages" for folder in [*pythons, "Lib"])
    return [Path(site) for site in sites if os.path.isdir(site)]


def _names_in(folder: str | Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _is_users_own(folder: Path) -> bool:
    return folder in (Path.home(), Path.home() / ".local")


def toolchain_homes() -> dict[str, Path]:
    """Compilers that live in the home folder, and the variables by which they are found."""
    usual = {"RUSTUP_HOME": Path.home() / ".rustup", "JAVA_HOME": None}
    homes = {
        name: Path(os.environ[name]) if name in os.environ else path for name, path in usual.items()
    }
    return {name: path for name, path in homes.items() if path and path.is_dir()}
