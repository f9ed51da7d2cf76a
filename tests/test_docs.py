"""The docs are followed as a reader would follow them. CONTRIBUTING.md says how to write an example."""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest
from markdown_it import MarkdownIt

import bonsai_nb as bonsai
from bonsai_nb.core.config import Settings
from bonsai_nb.reducer.options import Options
from bonsai_nb.ui.commands.program import cli, parse
from support.samples import ROOT
from support.server import ModelServer, fence

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]
# Hashes, the sandbox, and the number of final runs, which is higher where they are quick.
UNSTABLE = re.compile(r"\b[0-9a-f]{8,10}\b|bubblewrap|landlock|\d+( of \d+| final) runs", re.I)
MODELS_REPLY = (
    "def mean(values):\n    if not values:\n        return None\n"
    "    return sum(values) / len(values)\n"
)
BETWEEN_STEPS = "\x1e"


class Block(NamedTuple):
    language: str
    text: str
    lead: str  # the paragraph before it

    @property
    def file(self):
        named = re.search(r" as `([^`]+)`:$", self.lead)
        return named and named[1]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def blocks(page):
    found, lead = [], ""
    for token in tokens(page):
        if token.type == "inline":
            lead = " ".join(token.content.split())
        elif token.type == "fence":
            found.append(Block(token.info, token.content, lead))
            lead = ""
    return found


def inline(page, *kinds):
    return [part for token in tokens(page) for part in token.children or () if part.type in kinds]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def with_examples():
    for page in MANUAL:
        languages = {block.language for block in blocks(page)}
        if languages & {"console", "ipython"}:  # each command starts an interpreter
            yield pytest.param(page, marks=pytest.mark.slow)
        elif "python" in languages:
            yield page


def shows(shown, printed):
    """A `…` stands for any text, and on a line of its own for any number of lines."""
    shown, printed = (UNSTABLE.sub("#", text.strip("\n") + "\n") for text in (shown, printed))
    pattern = ".*".join(map(re.escape, re.split("(?m)^…\n|…", shown)))
    return bool(re.fullmatch(pattern, printed, re.DOTALL))


def run_python(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


def run_shell(commands):
    script = f"\nprintf '{BETWEEN_STEPS}'\n".join(commands)
    return run_steps(["bash", "-ec", script])


def run_ipython(cells):
    script = (
        "import sys\n"
        "from IPython.terminal.interactiveshell import TerminalInteractiveShell\n"
        "shell = TerminalInteractiveShell.instance(simple_prompt=True, colors='nocolor')\n"
        "for number, cell in enumerate(sys.argv[1:]):\n"
        f"    print({BETWEEN_STEPS!r} if number else '', end='')\n"
        "    shell.run_cell(cell, store_history=True)\n"
    )
    return run_steps([sys.executable, "-c", script, *cells])


def run_steps(argv):
    ran = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout.split(BETWEEN_STEPS)


TRANSCRIPTS = {"console": (r"\$ ", run_shell), "ipython": (r"In \[\d+\]: ", run_ipython)}


def follow(page):
    """Runs a page from the top. Yields what it shows, each time with what was really printed."""
    names, printed = {}, ""
    for block in blocks(page):
        if block.file:
            Path(block.file).write_text(block.text)
        elif block.language == "python":
            printed = run_python(block.text, names)
        elif block.lead.endswith("prints:"):
            yield block.text, printed
        elif block.language in TRANSCRIPTS:
            prompt, run = TRANSCRIPTS[block.language]
            _, *parts = re.split(f"(?m)^{prompt}(.*)\n", block.text)
            yield from zip(parts[1::2], run(parts[::2]), strict=True)


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """Has bonsai_nb installed, a name in git, and a scripted server in place of a hosted model."""
    git = tmp_path / "gitconfig"
    git.write_text("[user]\nname = Reader\nemail = reader@example.invalid\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(git))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    with contextlib.closing(ModelServer()) as server:
        server.reset(fence(MODELS_REPLY))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        yield


@each(list(with_examples()))
def test_examples_print_what_the_page_shows(page, reader):
    wrong = [
        f"The page shows:\n{shown}\nIt printed:\n{printed}"
        for shown, printed in follow(page)
        if not shows(shown, printed)
    ]
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


@pytest.mark.parametrize(
    ("shown", "printed", "is_shown"),
    [
        ("a\n…\nd", "a\nb\nc\nd\n", True),
        ("a\n…\nd", "a\nd\n", True),
        ("bad 0d4e643f48 in …", "bad 8f17d80df2 in 3 s", True),
        ("a\nd", "a\nb\nd\n", False),
        ("", "an error", False),
        ("PASS …", "FAIL It exits.", False),
    ],
)
def test_only_what_the_page_leaves_open_may_differ(shown, printed, is_shown):
    assert shows(shown, printed) == is_shown


@each(PAGES)
def test_examples_that_are_not_run_parse(page):
    for block in blocks(page):
        if block.language == "py":
            compile(block.text, page.name, "exec")
        elif block.language == "toml":
            table = tomllib.loads(block.text)
            for model, values in ((Options, table.pop("reduce", {})), (Settings, table)):
                assert values.keys() <= model.model_fields.keys()
                model.model_validate(values)
        elif block.language == "sh":
            subprocess.run(["bash", "-nc", block.text], check=True)
            for line in block.text.replace("\\\n", "").splitlines():
                if line.startswith("bonsai-nb"):
                    assert parse(shlex.split(line, comments=True)[1:], "bonsai-nb")


def options_of(*commands):
    params = [param for command in commands for param in command.params]
    return {"--help", *(name for param in params for name in param.opts)}


@each(MANUAL)
def test_the_commands_and_options_that_a_page_names_exist(page):
    for span in (part.content for part in inline(page, "code_inline")):
        if named := re.match(r"(?:bonsai-nb|%bonsai) ([a-z]+)(.*)", span):
            assert named[1] in cli.commands, span
            ours = re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", named[2].partition("-- ")[0])
            assert set(ours) <= options_of(cli.commands[named[1]]), span


@each(MANUAL)
def test_the_python_names_that_a_page_uses_exist(page):
    owners = {
        "bonsai": bonsai,
        "s": bonsai.Session,
        "node": bonsai.Node,
        "repo": bonsai.Repo,
        "run": bonsai.Run,
        "step": bonsai.Step,
        "question": bonsai.Question,
    }
    code = [part.content for part in inline(page, "code_inline")]
    code += [block.text for block in blocks(page) if block.language == "py"]
    uses = re.findall(rf"(?<![\w./-])({'|'.join(owners)})\.(?!toml|py\b)(\w+)", "\n".join(code))
    for owner, name in uses:
        fields = getattr(owners[owner], "__annotations__", {})
        assert hasattr(owners[owner], name) or name in fields, f"{owner}.{name}"


def test_every_command_and_setting_is_documented():
    commands = (ROOT / "docs" / "cli.md").read_text()
    assert [name for name in cli.commands if f"`bonsai-nb {name}" not in commands] == []
    settings = (ROOT / "docs" / "configuration.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in settings] == []


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    titles = [found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    for part in inline(page, "link_open", "image"):
        address = part.attrs.get("href") or part.attrs["src"]
        if "://" not in address:
            path, _, anchor = address.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@each(PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme, *pages = MANUAL
    assert set(pages) <= {target for target, _ in links(readme)}
