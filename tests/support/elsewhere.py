"""Imports the whole package as macOS or Windows would have it, and then runs the command line.

    python elsewhere.py PLATFORM [ARGUMENT...]

Only our own modules get the changed `os`, `signal` and `sys`. Libraries, which have their own
code for each system, keep the real ones.
"""

import ast
import importlib
import os
import sys
from pathlib import Path
from types import ModuleType

PACKAGE = Path(__file__).resolve().parents[2] / "bonsai_nb"
PROBE = PACKAGE / "run" / "probe"

_LINUX_ONLY = {
    "os": "O_PATH O_TMPFILE O_NOATIME sched_getaffinity sched_setaffinity pidfd_open memfd_create"
    " pipe2 eventfd getxattr setxattr sendfile splice copy_file_range fdatasync waitid",
    "signal": "SIGRTMIN SIGPWR pidfd_send_signal sigtimedwait sigwaitinfo",
    "select": "epoll",
}
_POSIX_ONLY = {
    "os": "fork forkpty register_at_fork killpg setsid setpgid getpgid getpgrp getuid geteuid getgid"
    " chown fchown fchmod nice wait wait4 WNOHANG WIFEXITED WEXITSTATUS WTERMSIG O_NOFOLLOW"
    " O_NONBLOCK O_DIRECTORY O_CLOEXEC mkfifo openpty pread pwrite statvfs sysconf uname getloadavg",
    "signal": "SIGKILL SIGCHLD SIGHUP SIGPIPE SIGPROF SIGALRM SIGQUIT SIGSTOP SIGUSR1 SIGURG alarm"
    " setitimer ITIMER_PROF pthread_kill pthread_sigmask sigwait",
    "select": "poll",
    "socket": "AF_UNIX",
}
_POSIX_MODULES = "fcntl grp posix pty pwd readline resource syslog termios tty"
# Importing one of these would start it, so only its own imports are tried.
_PROGRAMS = ("__main__", "sitecustomize", "as_main", "fresh_kernel", "quick_cells")


def import_everything():
    for file in sorted(PACKAGE.rglob("*.py")):
        top = PROBE if PROBE in file.parents else PACKAGE.parent
        name = ".".join(file.relative_to(top).with_suffix("").parts).removesuffix(".__init__")
        if name.endswith(_PROGRAMS):
            body = ast.parse(file.read_bytes()).body
            imports = [line for line in body if isinstance(line, ast.Import | ast.ImportFrom)]
            exec(compile(ast.Module(imports, []), file, "exec"), {})
        else:
            importlib.import_module(name)


def import_as(platform):
    sys.path.append(str(PROBE))
    os.environ["BONSAI_COPY"] = os.getcwd()
    import_everything()  # once as it is, to load the libraries
    for name in [name for name in sys.modules if name.startswith("bonsai_")]:
        del sys.modules[name]

    changed = {"sys": ModuleType("sys")}
    vars(changed["sys"]).update(vars(sys), platform=platform)
    for lacking in [_LINUX_ONLY, _POSIX_ONLY] if platform == "win32" else [_LINUX_ONLY]:
        for name, absent in lacking.items():
            whole = vars(changed.get(name) or importlib.import_module(name))
            changed[name] = ModuleType(name)
            vars(changed[name]).update({key: whole[key] for key in whole.keys() - absent.split()})
    changed |= dict.fromkeys(_POSIX_MODULES.split() if platform == "win32" else ())
    real = {name: importlib.import_module(name) for name in changed}
    sys.modules.update(changed)
    import_everything()
    sys.modules.update(real)


if __name__ == "__main__":
    import_as(sys.argv.pop(1))
    sys.modules["bonsai_nb.ui.cli.main"].main()
