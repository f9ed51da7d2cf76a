"""A project that merely lies inside another must not run under that one's test settings."""

from pathlib import Path

from bonsai_nb.core.walk import project_root
from bonsai_nb.run import git

# pytest looks for these in every folder above the tests.
_SETTINGS = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("pyproject.toml", "tox.ini", "setup.cfg", "conftest.py"),
)


def outer_settings(folder: Path) -> tuple[Path, ...]:
    """A mere subfolder keeps them, and so does a package of a repository that holds several."""
    if project_root(folder) != folder:
        return ()
    above = [parent / name for parent in folder.parents for name in _SETTINGS]
    found = tuple(filter(Path.is_file, above))
    return () if found and git.is_tracked_from_above(folder) else found
