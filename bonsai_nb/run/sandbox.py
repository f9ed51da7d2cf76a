"""Confinement: bubblewrap where it works, else Landlock. docs/safety.md says what each stops."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from bonsai_nb.core import process
from bonsai_nb.core.config import Settings, home, remembered_file
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.secrets import HOME_STORES, OUR_KEYS
from bonsai_nb.core.walk import is_shared_folder
from bonsai_nb.run.home import home_without
from bonsai_nb.run.interpreter import toolchain_homes
from bonsai_nb.run.workspace import Workspace

Kind = Literal["bubblewrap", "landlock", "none"]

PROBE = Path(__file__).resolve().parent / "probe"
_SUPERVISE = [sys.executable, "-I", "-S", str(PROBE / "bonsai_probe" / "supervise.py")]
_EMPTY = PROBE / "empty"  # shown in place of a hidden file; /dev/null would not open there
_BUBBLEWRAP = [
    *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
]
_HARMLESS_VARIABLES = (
    *("PATH", "LANG", "LC_ALL", "TZ", "SYSTEMROOT"),
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD",  # an issue's example must meet the plugins that the suite does
    "PYTHONHASHSEED",
)
# These would make a run skip its assertions, read old bytecode, or think itself part of ours.
_MISLEADING_VARIABLES = (
    *("BONSAI_", "JPY_", "PYTEST_CURRENT_TEST", "PYTEST_XDIST_", "NODE_TEST_CONTEXT"),
    *("PYTHONOPTIMIZE", "PYTHONPYCACHEPREFIX", "FORCE_COLOR", "CLICOLOR", "SSH_AUTH_SOCK"),
)


@cache
def works(kind: Kind) -> bool:
    """Tries it: a kernel or a security module may refuse what is installed."""
    if sys.platform != "linux":
        return False
    if kind == "landlock":  # before version 3 it cannot stop a file being truncated
        answer = process.ask(_SUPERVISE, 20)
        return answer.exit_code == 0 and int(answer.text) >= 3
    program = shutil.which("bwrap")
    return bool(program and process.ask([program, *_BUBBLEWRAP, "true"], 20).exit_code == 0)


def choose(settings: Settings) -> Kind:
    if settings.confinement == "auto":
        return "bubblewrap" if works("bubblewrap") else "landlock" if works("landlock") else "none"
    if not works(settings.confinement):
        origin = settings.origin("confinement")
        raise CheckError(f"{settings.confinement}, chosen by {origin}, does not work here.")
    return settings.confinement


@dataclass(frozen=True)
class Sandbox:
    kind: Kind
    settings: Settings
    foreign: bool = False  # someone else's code: it also loses the home folder and the environment
    masked: tuple[Path, ...] = ()  # further folders that are to look empty
    blanked: tuple[Path, ...] = ()  # files above the project, likewise, where a run sees those
    veiled: tuple[Path, ...] = ()  # folders that look empty but for the programs that a run needs

    def __str__(self) -> str:
        if self.kind == "none":
            return "not confined"
        name = "bubblewrap" if self.kind == "bubblewrap" else "Landlock (files and TCP only)"
        granted = [g for g in ("network", "read", "write", "env") if getattr(self.settings, g)]
        return name + (f", granted {', '.join(granted)}" if granted else "")

    @property
    def can_reach_out(self) -> bool:
        """Whether a run may have effects outside its copy."""
        return bool(self.settings.network or self.settings.write) or self.kind == "none"

    def environment(self, workspace: Workspace) -> dict[str, str]:
        kept = {
            name: value
            for name, value in os.environ.items()
            if name in self.settings.env
            or (name in _HARMLESS_VARIABLES if self.foreign else _is_passed_on(name))
        }
        private = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(workspace.tmp))
        caches = ("MPLCONFIGDIR", "npm_config_cache", "GOCACHE", "NUMBA_CACHE_DIR")
        private |= {name: str(workspace.tmp / name.lower()) for name in caches}
        if self.foreign:
            private["HOME"] = str(workspace.tmp)
            private |= {name: str(path) for name, path in toolchain_homes().items()}
        elif self.kind == "landlock":
            private["HOME"] = str(home_without(self._closed_stores()))
        return kept | private | {"PWD": str(workspace.inside), "MPLBACKEND": "Agg"}

    def wrap(self, argv: Sequence[str], workspace: Workspace, needs: Sequence[Path]) -> list[str]:
        """The command that runs `argv` confined. `needs` stay readable even in a hidden folder."""
        writable = [path.expanduser().resolve() for path in self.settings.write]
        if self.kind == "bubblewrap":
            network = ["--share-net"] if self.settings.network else []
            mounts = [str(word) for m in self._mounts(workspace, needs, writable) for word in m]
            program = str(shutil.which("bwrap"))
            place = ["--chdir", str(workspace.inside / workspace.directory)]
            return [program, *_BUBBLEWRAP, *network, *mounts, *place, "--", *argv]
        if sys.platform != "linux":
            return list(argv)
        devices = [f"/dev/{name}" for name in ("null", "zero", "full", "tty", "ptmx", "pts", "shm")]
        paths = [*map(str, [workspace.scratch, *writable]), *devices]
        reads = {str(path): allows for path, allows in self._reads(workspace, needs).items()}
        rules = {"writable": paths, "reads": reads, "network": self.settings.network}
        return [*_SUPERVISE, json.dumps(rules if self.kind == "landlock" else None), *argv]

    def hidden(self) -> list[Path]:
        """Folders that look empty under bubblewrap. Under Landlock, their files cannot be read."""
        folders = [*self.masked, *self.veiled]
        if self.kind == "bubblewrap" or self.foreign:  # other programs keep sockets and files there
            folders += [Path("/tmp"), Path(tempfile.gettempdir()), Path("/run"), Path("/var/tmp")]
        folders += [Path.home()] if self.foreign and Path.home() != Path("/") else []
        return sorted({folder.resolve() for folder in folders if folder.is_dir()})

    def stores(self) -> list[Path]:
        ours = [home("config") / "config.toml", remembered_file(), home("data")]
        return [*map(Path.home().joinpath, HOME_STORES), *ours]

    def _granted(self) -> list[Path]:
        return [path.expanduser().resolve() for path in (*self.settings.read, *self.settings.write)]

    def _closed_stores(self) -> list[str]:
        """Those in the home folder of which nothing is granted."""
        opened = {above for path in self._granted() for above in (path, *path.parents)}
        stores = (name for name in HOME_STORES if (Path.home() / name).exists())
        closed = [name for name in stores if (Path.home() / name).resolve() not in opened]
        # A stand-in for the home folder could not be written to.
        writable = {path.expanduser().resolve() for path in self.settings.write}
        above = {folder.resolve() for name in closed for folder in (Path.home() / name).parents}
        return [] if writable & above else closed

    def _shown(self, workspace: Workspace, needs: Sequence[Path]) -> set[Path]:
        """What a run needs from inside the hidden folders."""
        project, hidden = workspace.project, self.hidden()
        beside = list(project.links.values())
        wanted = [*needs, Path("/etc/resolv.conf"), *beside]
        if project.folder and not self.foreign and not is_shared_folder(project.folder):
            wanted.append(project.folder)
        names = set(map(str, wanted))
        names |= set(map(os.path.realpath, names))
        return {Path(name) for name in names if _is_below(name, hidden) and os.path.exists(name)}

    def _reads(self, workspace: Workspace, needs: Sequence[Path]) -> dict[Path, bool]:
        """For Landlock: whether each path may be read. The longest one that fits decides."""
        shown = (path.resolve() for path in self._shown(workspace, needs))
        stores = [path.resolve() for path in [*self.stores(), *workspace.project.withheld]]
        rules = dict.fromkeys(self.hidden(), False)
        rules |= {path: True for path in shown if set(stores).isdisjoint(path.parents)}
        rules |= {path: False for path in stores if path.exists()}
        return rules | dict.fromkeys([*self._granted(), workspace.scratch], True)

    def _mounts(
        self, workspace: Workspace, needs: Sequence[Path], writable: list[Path]
    ) -> Iterator[tuple[object, ...]]:
        """In order, as a later mount covers an earlier one."""
        project, hidden = workspace.project, self.hidden()
        for number, folder in enumerate(hidden):
            stand_in = workspace.scratch / f"hidden-{number}"
            stand_in.mkdir(exist_ok=True)
            yield "--bind", stand_in, folder

        if workspace.is_warm:  # one sandbox serves many runs, and only the workspace is cleared
            (shared_memory := workspace.scratch / "shm").mkdir(exist_ok=True)
            yield "--bind", shared_memory, "/dev/shm"

        readable = [path.expanduser().resolve() for path in self.settings.read]
        shown = self._shown(workspace, needs)
        covering = {*shown, *writable}  # what is needed inside a writable folder stays writable
        layers: dict[Path, tuple[object, ...]] = {
            path: ("--ro-bind", path, path) for path in shown if covering.isdisjoint(path.parents)
        }
        shown.update(readable, writable)
        blanked = self.blanked if workspace.mounted else ()
        for path in [*self.stores(), *project.withheld, *blanked]:
            if not os.path.exists(path):
                continue
            is_covered = workspace.mounted and workspace.inside in path.parents
            real = path.resolve()
            is_seen = not _is_below(real, hidden) or _is_below(real, shown)
            if is_seen and not is_covered:
                layers[real] = ("--tmpfs", real) if real.is_dir() else ("--ro-bind", _EMPTY, real)
        for path in readable + writable:
            if not path.exists():
                raise CheckError(f"{path} is granted to the check, but does not exist.")
            how = "--bind" if path in writable else "--ro-bind"
            # A device does not open on any other kind of mount.
            is_device = path in writable and path.is_relative_to("/dev")
            layers[path] = ("--dev-bind" if is_device else how, path, path)
        # Parents first: granting the home folder does not grant the keys in it.
        yield from (layers[path] for path in sorted(layers))

        yield "--bind", workspace.scratch, workspace.scratch
        for folder, stand_in in workspace.stand_ins.items():
            # A grant is for the real one.
            if not any(_is_below(f"{folder}/", [p]) or _is_below(p, [folder]) for p in writable):
                yield "--bind", stand_in, folder
        if workspace.mounted:
            yield "--bind", workspace.copy, workspace.inside
            for target, path in workspace.mounts.items():
                yield "--bind" if path in writable else "--ro-bind", path, target
            # The copy has no credentials, but a folder that is shown within it may.
            for path in project.withheld:
                is_granted = path.resolve() in readable
                if path.exists() and not is_granted and workspace.mounts.keys() & set(path.parents):
                    yield ("--tmpfs", path) if path.is_dir() else ("--ro-bind", _EMPTY, path)


def _is_below(path: str | Path, folders: Iterable[Path]) -> bool:
    """As `folder in path.parents`, which is too slow for every run."""
    return str(path).startswith(tuple(os.path.join(folder, "") for folder in folders))


def _is_passed_on(name: str) -> bool:
    return name not in OUR_KEYS and not name.startswith(_MISLEADING_VARIABLES)
