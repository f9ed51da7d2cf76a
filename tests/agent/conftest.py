from pathlib import Path

import pytest

import bonsai_nb as bonsai
from support.agent import DONE
from support.samples import write


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "shop", {"notes.txt": "tea\n"})


@pytest.fixture
def act(server, folder):
    """Lets the agent make these calls and then finish, on `folder` with no check."""

    def act(*replies, files=(), interactive=False, **settings):
        server.reset(*replies, DONE)
        repo = bonsai.repo(write(folder, dict(files)))
        return repo.agent("Do the work.", interactive, tests="none", **settings)

    return act


@pytest.fixture
def configure(tmp_path):
    """Writes the user's config.toml."""
    return lambda text: write(Path(tmp_path, "home"), {"config.toml": text})
