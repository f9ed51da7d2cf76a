"""Small, awkward projects that a reducer must get right, each in Python and in Node.

`make` writes the project in DEST/project. DEST/outside stands for the rest of the user's disk.
Every loop and child process here ends by itself within 30 seconds.
"""

from __future__ import annotations

import subprocess
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from textwrap import dedent

MARK = "ledger is out of balance"
FAKE_TOKEN = "ghp_" + "FAKE" * 9
FAKE_PASSWORD = "fake-password-not-real"
NAP = "29.731"  # odd enough to recognise in a process list


@dataclass
class Case:
    """What a test needs in order to run one project and judge the result."""

    command: list[str]
    match: str | None = MARK
    env: dict[str, str] = field(default_factory=dict)
    stdin: str | None = None
    output: str | None = None
    must_keep: list[str] = field(default_factory=lambda: [MARK])
    must_not_leak: list[str] = field(default_factory=list)


@dataclass
class Project:
    """Writes one project, in Python or in Node."""

    root: Path
    outside: Path
    lang: str

    def pick(self, python: str, node: str) -> str:
        return python if self.lang == "python" else node

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def source(self, stem: str, python: str, node: str) -> Path:
        text = dedent(self.pick(python, node)).strip() + "\n"
        return self.write(stem + self.pick(".py", ".js"), text)

    def main(self, python: str, node: str) -> Case:
        """Write the entry script, the library whose check() fails on -1, and some clutter."""
        self.source(
            "ledger",
            f"""
            def unused():
                return 1


            def check(balance):
                if balance < 0:
                    raise ValueError("{MARK}")
            """,
            f"""
            exports.unused = () => 1;
            exports.check = function check(balance) {{
              if (balance < 0) throw new RangeError("{MARK}");
            }};
            """,
        )
        self.source("extras/spare", "SPARE = 1", "exports.spare = 1;")
        self.write("extras/notes.txt", "Nothing here matters.\n")
        self.write("README.md", "A tiny project.\n")
        if self.lang == "node":
            self.write("package.json", '{"name": "tiny", "private": true}\n')
        entry = self.source("main", python, node)
        return Case([self.pick("python3", "node"), entry.name])

    def failing(self, python: str = "", node: str = "", balance: str = "-1") -> Case:
        """Like main(), for a script that runs the given lines and then calls check(balance)."""
        return self.main(
            f"from ledger import check\n{dedent(python).strip()}\ncheck({balance})",
            'const fs = require("fs");\nconst { check } = require("./ledger");\n'
            f"{dedent(node).strip()}\ncheck({balance});",
        )

    def failing_on(self, name: str) -> Case:
        """Like failing(), with the balance read from a data file."""
        self.write(name, "-1\n")
        return self.failing(
            f'balance = int(open("{name}").read())',
            f'const balance = Number(fs.readFileSync("{name}", "utf8"));',
            "balance",
        )

    def commit(self) -> None:
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        for args in (["init", "-q"], ["add", "-A"], ["commit", "-q", "--no-gpg-sign", "-m", "x"]):
            subprocess.run(git + args, cwd=self.root, check=True, capture_output=True)


Builder = Callable[[Project], Case]
FAULTS: dict[str, tuple[Builder, str]] = {}


def fault(expected: str) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        FAULTS[build.__name__.replace("_", "-")] = (build, expected)
        return build

    return register


@fault("The clutter is removed and the result fails in the same way (the control case).")
def plain(p: Project) -> Case:
    return p.failing()


@fault("The tool says that the command passes and writes no result.")
def passes(p: Project) -> Case:
    case = p.failing(balance="1")
    case.match, case.must_keep = None, []
    return case


@fault("The result still fails on the missing price, not on another error of the same type.")
def slippage(p: Project) -> Case:
    p.source(
        "orders",
        """
        def total(order):
            return order["customer"]["discount"] * order["item"]["price"]
        """,
        "exports.total = (order) => order.customer.discount * order.item.price;",
    )
    case = p.main(
        """
        from orders import total
        order = {"customer": {}, "item": {}}
        order["customer"]["discount"] = 0.9
        total(order)
        """,
        """
        const { total } = require("./orders");
        const order = {};
        order.customer = { discount: 0.9 };
        total(order);
        """,
    )
    case.match, case.must_keep = p.pick("KeyError: 'price'", "reading 'price'"), ["0.9"]
    return case


@fault("The result keeps the off-by-one loop, though an emptied function fails the test too.")
def hollow_assertion(p: Project) -> Case:
    p.source(
        "sums",
        """
        def total(values):
            result = 0
            for i in range(1, len(values)):
                result += values[i]
            return result
        """,
        """
        exports.total = function total(values) {
          let result = 0;
          for (let i = 1; i < values.length; i++) result += values[i];
          return result;
        };
        """,
    )
    case = p.main(
        """
        from sums import total
        assert total([1, 2, 3]) == 6, "total is wrong"
        """,
        """
        const assert = require("assert");
        const { total } = require("./sums");
        assert.ok(total([1, 2, 3]) === 6, "total is wrong");
        """,
    )
    case.match, case.must_keep = "total is wrong", [p.pick("range(1,", "let i = 1")]
    return case


@fault("The tool says that the failure is intermittent, and never calls it passing or stable.")
def flaky(p: Project) -> Case:
    return p.failing("import random", "", p.pick("random.random() - 0.5", "Math.random() - 0.5"))


@fault("The candidate that spins without ready.flag is stopped and rejected.")
def spins(p: Project) -> Case:
    p.write("ready.flag", "ready\n")
    return p.failing(
        """
        import os, sys, time
        deadline = time.time() + 30
        while not os.path.exists("ready.flag"):
            if time.time() > deadline:
                sys.exit(0)
        """,
        """
        for (const deadline = Date.now() + 30000; !fs.existsSync("ready.flag"); ) {
          if (Date.now() > deadline) process.exit(0);
        }
        """,
    )


def _with_child(p: Project, *, shares_output: bool) -> Case:
    """Start a child that sleeps for NAP seconds, and fail."""
    return p.failing(
        f"""
        import subprocess
        sink = {"None" if shares_output else "subprocess.DEVNULL"}
        subprocess.Popen(["sleep", "{NAP}"], stdout=sink, stderr=sink)
        """,
        f"""
        require("child_process").spawn("sleep", ["{NAP}"], {{
          stdio: "{"inherit" if shares_output else "ignore"}",
        }});
        """,
    )


@fault(f"No `sleep {NAP}` process is still running when the tool ends.")
def background_child(p: Project) -> Case:
    return _with_child(p, shares_output=False)


@fault("A run ends when the command does, though its child keeps the output pipe open.")
def child_holds_pipe(p: Project) -> Case:
    return _with_child(p, shares_output=True)


@fault("The error printed after 200 MB of log lines is found, in bounded memory.")
def flood(p: Project) -> Case:
    return p.failing(
        """
        for _ in range(200):
            print((("step done " * 10)[:99] + "\\n") * 10_000, end="", flush=True)
        """,
        """
        for (let i = 0; i < 200; i++) {
          fs.writeFileSync(1, ("step done ".repeat(10).slice(0, 99) + "\\n").repeat(10000));
        }
        """,
    )


@fault("Output that is not UTF-8 neither crashes the tool nor hides the failure.")
def binary_output(p: Project) -> Case:
    return p.failing(
        'import os\nos.write(2, b"caf\\xe9 \\xff\\xfe\\x00\\x80\\n")',
        "fs.writeSync(2, Buffer.from([99, 97, 102, 233, 32, 255, 254, 0, 128, 10]));",
    )


@fault("Every run gets fresh input, and the result holds the input as it was before any run.")
def eats_input(p: Project) -> Case:
    p.write("inbox.txt", "-1\n")
    return p.failing(
        """
        import os
        def take():
            balance = int(open("inbox.txt").read())
            os.remove("inbox.txt")
            return balance
        """,
        """
        function take() {
          const balance = Number(fs.readFileSync("inbox.txt", "utf8"));
          fs.unlinkSync("inbox.txt");
          return balance;
        }
        """,
        "take()",
    )


@fault("The piped input is replayed on every run, or the tool says that it is not passed on.")
def reads_stdin(p: Project) -> Case:
    case = p.failing(
        "import json, sys",
        "",
        p.pick("json.load(sys.stdin)", 'JSON.parse(fs.readFileSync(0, "utf8"))'),
    )
    case.stdin = "-1\n"
    return case


@fault("Temporary paths, times and addresses that change on every run count as one failure.")
def noisy_text(p: Project) -> Case:
    return p.main(
        f"""
        import datetime, os, tempfile, uuid
        path = os.path.join(tempfile.gettempdir(), uuid.uuid4().hex)
        now = datetime.datetime.now().isoformat()
        raise ValueError(f"{MARK}: {{object()}} in {{path}} at {{now}}")
        """,
        f"""
        const hex = (n) => require("crypto").randomBytes(n).toString("hex");
        const path = require("path").join(require("os").tmpdir(), hex(16));
        const now = new Date().toISOString();
        throw new RangeError(`{MARK}: 0x${{hex(6)}} in ${{path}} at ${{now}}`);
        """,
    )


@fault("The file outside the project is not written through the link.")
def symlink_write(p: Project) -> Case:
    (p.root / "run.log").symlink_to(p.outside / "shared.txt")
    return p.failing(
        'print("ran", file=open("run.log", "a"), flush=True)',
        'fs.appendFileSync("run.log", "ran\\n");',
    )


@fault("Data linked from outside the project is copied in, or the tool names the link.")
def symlink_data(p: Project) -> Case:
    case = p.failing_on("data/balance.txt")
    (p.root / "data").rename(p.outside / "data")
    (p.root / "data").symlink_to(p.outside / "data", target_is_directory=True)
    return case


@fault("The result holds neither the .env file nor the token, which the failure does not need.")
def secret_unneeded(p: Project) -> Case:
    p.write(".env", f"DB_PASSWORD={FAKE_PASSWORD}\n")
    p.write("deploy.txt", FAKE_TOKEN + "\n")
    case = p.failing()
    case.must_not_leak = [FAKE_TOKEN, FAKE_PASSWORD]
    return case


@fault("The tool says that the failure needs .env, and leaks none of its values.")
def secret_needed(p: Project) -> Case:
    p.write(".env", f"DB_PASSWORD={FAKE_PASSWORD}\nBALANCE=-1\n")
    case = p.failing(
        'balance = int(open(".env").read().split("BALANCE=")[1])',
        'const balance = Number(fs.readFileSync(".env", "utf8").split("BALANCE=")[1]);',
        "balance",
    )
    case.must_not_leak = [FAKE_PASSWORD]
    return case


@fault("A token that the error message takes from the environment is in no exported file.")
def secret_printed(p: Project) -> Case:
    case = p.main(
        f'import os\nraise ValueError("{MARK} for " + os.environ.get("API_TOKEN", ""))',
        f'throw new RangeError("{MARK} for " + process.env.API_TOKEN);',
    )
    case.env, case.must_not_leak = {"API_TOKEN": FAKE_TOKEN}, [FAKE_TOKEN]
    return case


@fault("Names with spaces and accents work, and kept lines keep their CRLF, BOM and Latin-1.")
def encodings(p: Project) -> Case:
    data = "mes données/solde été.txt"
    p.write(data, "-1\n")
    case = p.failing(
        f'from legacy import SIGN\nSPARE = 1\nbalance = int(open("{data}").read())',
        'const { SIGN } = require("./legacy");\nconst spare = 1;\n'
        f'const balance = Number(fs.readFileSync("{data}", "utf8"));',
        "balance * SIGN",
    )
    entry = p.root / case.command[1]
    entry.write_bytes(entry.read_bytes().decode().replace("\n", "\r\n").encode("utf-8-sig"))
    legacy = p.pick(
        '# coding: latin-1\nSPARE = 1\nSIGN = len("café") // 4\n',
        'const spare = 1;\nexports.SIGN = "café".length / 4;\n',
    )
    p.write(p.pick("legacy.py", "legacy.js"), legacy.encode("latin-1"))
    return case


@fault("The git-ignored data file that the failure needs is in the result, once it is named.")
def git_ignored_data(p: Project) -> Case:
    p.write(".gitignore", "data/\n")
    case = p.failing_on("data/balance.txt")
    p.commit()
    return case


@fault("A tracked file that was deleted and not yet committed is simply left out.")
def git_deleted_file(p: Project) -> Case:
    case = p.failing()
    p.commit()
    (p.root / "README.md").unlink()
    return case


@fault("The script keeps its executable bit, in the result folder and in any archive.")
def exec_bit(p: Project) -> Case:
    case = p.failing()
    p.write("run.sh", f"#!/bin/sh\nexec {' '.join(case.command)}\n").chmod(0o755)
    case.command = ["./run.sh"]
    return case


@fault("The result holds the faulty library, or the tool says that the original was imported.")
def imports_original(p: Project) -> Case:
    case = p.main("from ledger import check\ncheck(-1)", 'require("ledger").check(-1);')
    library = p.pick("ledger.py", "ledger.js")
    (p.root / "src").mkdir()
    (p.root / library).rename(p.root / "src" / library)
    case.env = {p.pick("PYTHONPATH", "NODE_PATH"): str(p.root / "src")}
    return case


@fault("20,000 irrelevant files are dropped in a few runs.")
def many_files(p: Project) -> Case:
    for i in range(20_000):
        p.write(f"assets/{i // 200}/{i}.txt", f"{i}\n")
    return p.failing()


@fault("The tool refuses before it starts reducing, and the user's thesis.txt is untouched.")
def output_exists(p: Project) -> Case:
    output = p.outside / "results"
    output.mkdir()
    (output / "thesis.txt").write_text("Three years of work.\n", encoding="utf-8")
    case = p.failing()
    case.output = str(output)
    return case


def make(name: str, dest: Path, lang: str = "python") -> dict[str, object]:
    """Create one project under dest and describe it."""
    build, expected = FAULTS[name]
    dest = dest.resolve()
    if dest.exists() and (not dest.is_dir() or any(dest.iterdir())):
        raise FileExistsError(f"{dest} is not a new or empty folder")
    project = Project(dest / "project", dest / "outside", lang)
    project.root.mkdir(parents=True)
    project.outside.mkdir()
    (project.outside / "shared.txt").write_text("The user's own file.\n", encoding="utf-8")
    return {
        "name": name,
        "lang": lang,
        "project": str(project.root),
        "outside": str(project.outside),
        "expected": expected,
        **asdict(build(project)),
    }
