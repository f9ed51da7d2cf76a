"""Seeded git histories with merges and broken commits, whose culprit is known."""

import random
import subprocess

from support.samples import write

GOOD = "def total(xs):\n    result = 0\n    for x in xs:\n        result += x\n    return result\n"
BAD = GOOD.replace("in xs", "in xs[1:]")
SCRIPT = "import helper\nfrom calc import total\n\nassert total([1, 2]) == 3, total([1, 2])\n"
BROKEN = ["def (:\n", "raise RuntimeError('not today')\n", "assert 1 > 2, 'other'\n"]


def git(folder, *words, stdin=None):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    done = subprocess.run(
        ["git", *identity, *words], cwd=folder, input=stdin, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, files, message="change"):
    write(folder, files)
    if not (folder / ".git").exists():
        git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message, "--allow-empty")
    return git(folder, "rev-parse", "HEAD")


def graph(chance, size):
    """Each commit's parents, its ancestors, the culprit, and the commits that cannot be tested."""
    parents, tips = {0: []}, [0]
    for number in range(1, size):
        tip = chance.choice(tips)
        if len(tips) > 1 and chance.random() < 0.2:
            parents[number] = chance.sample(tips, 2)
            tips = [t for t in tips if t not in parents[number]]
        else:
            parents[number] = [tip]
            tips = tips if chance.random() < 0.2 else [t for t in tips if t != tip]
        tips.append(number)
    parents[size] = tips
    ancestors = {}
    for number, above in parents.items():
        ancestors[number] = {number}.union(*(ancestors[parent] for parent in above))
    start = chance.randrange(1, size)
    broken = {*chance.sample(range(1, size), size // 10), *range(start, start + size // 8)} - {size}
    return parents, ancestors, chance.randrange(1, size + 1), broken


def history(folder, seed, size=40, more=lambda number: {}):
    """Returns the first commit and the culprit. `more` gives a commit's further files."""
    chance = random.Random(seed)
    parents, ancestors, culprit, broken = graph(chance, size)
    script = []
    for number, above in parents.items():
        files = {
            "calc.py": BAD if culprit in ancestors[number] else GOOD,
            "helper.py": chance.choice(BROKEN) if number in broken else f"VERSION = {number}\n",
            "check.py": SCRIPT,
            **more(number),
        }
        script += ["commit refs/heads/main", f"mark :{number + 1}"]
        script += [f"committer Test <test@example.org> {number + 10**9} +0000", "data 1", "x"]
        script += [f"{'merge' if i else 'from'} :{parent + 1}" for i, parent in enumerate(above)]
        for path, text in files.items():
            script += [f"M 644 inline {path}", f"data {len(text)}", text]
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "fast-import", "--export-marks=.git/marks", stdin="\n".join(script) + "\n")
    git(folder, "reset", "-q", "--hard")
    ids = dict(line.split() for line in (folder / ".git/marks").read_text().splitlines())
    return ids[":1"], ids[f":{culprit + 1}"]
