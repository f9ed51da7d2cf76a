"""Finds the command that runs a project's tests."""

import json
import re
from collections.abc import Mapping

from bonsai_nb.core.guard import is_test_path
from bonsai_nb.core.snapshot import File


def test_command(files: Mapping[str, File]) -> list[str] | None:
    if "package.json" in files:
        try:
            script = json.loads(files["package.json"].data)["scripts"]["test"]
        except (ValueError, LookupError, TypeError):
            script = "no test specified"
        if "no test specified" not in script:
            return ["npm", "test"]
    if "Cargo.toml" in files:
        return ["cargo", "test", "--offline"]
    if "go.mod" in files:
        return ["go", "test", "./..."]
    if any(is_test_path(path) and re.search(r"test[^/]*\.py$", path) for path in files):
        return ["python", "-m", "pytest"]
    return None
