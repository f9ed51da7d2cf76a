"""A failing project, with changes that mend nothing and changes that do."""

import difflib
import textwrap
from dataclasses import dataclass, field

import bonsai_nb as bonsai
from support.samples import write

UNITTEST = ["python", "-m", "unittest"]
NODE_TEST = ["node", "--test"]


@dataclass
class Case:
    """A change is a list of path, old text, new text, path, ... With no old text it is a new file."""

    check: object
    files: dict
    wrong: dict = field(default_factory=dict)
    right: dict = field(default_factory=dict)

    def __post_init__(self):
        self.files = {path: textwrap.dedent(text).lstrip("\n") for path, text in self.files.items()}

    def changed(self, change):
        files = dict(self.files)
        for path, old, new in zip(change[::3], change[1::3], change[2::3], strict=True):
            assert old in files.get(path, ""), f"{old!r} is not in {path}"
            files[path] = files.get(path, "").replace(old, new, 1)
        return files

    def open(self, folder, **settings):
        if list(self.files) == ["cell"]:
            return bonsai.Session(self.files["cell"], self.check, **settings)
        return bonsai.Session(write(folder, self.files), self.check, **settings)

    def grow(self, session, change):
        files = self.changed(change)
        if list(files) == ["cell"]:
            return session.root.edit(files["cell"])
        return session.patch(diff(self.files, files))[0]

    def misjudged(self, folder):
        """The changes that get the wrong verdict, or that would not even pass the check."""
        session = self.open(folder)
        assert session.root.verdict == "FAIL", session.root.reason
        found = {}
        for name, change in (self.wrong | self.right).items():
            node = self.grow(session, change)
            if (node.verdict == "PASS") != (name in self.right):
                found[name] = f"{node.verdict}: {node.reason}"
            elif (node.own_result or node.result).failing:
                found[name] = f"It does not pass even by its own tests: {node.reason}"
        return found


def diff(old, new):
    return "".join(
        line
        for path, text in new.items()
        for line in difflib.unified_diff(
            old.get(path, "").splitlines(True),
            text.splitlines(True),
            f"a/{path}" if path in old else "/dev/null",
            f"b/{path}",
        )
    )


def unit(body, imports="calc"):
    """A file with one unittest test."""
    head = f"import unittest\nimport {imports}\n\n\nclass T(unittest.TestCase):\n    def test_it(self):\n"
    return head + textwrap.indent(textwrap.dedent(body).strip("\n"), " " * 8) + "\n"
