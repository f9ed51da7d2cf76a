"""What is taken for a secret in ordinary code, and how fast text is scanned.

Usage: secret_scan.py FOLDER...   such as installed packages, which hold no real secret.
"""

import sys
import time
from pathlib import Path

from bonsai_nb.core.secrets import Secrets

SUFFIXES = (".py", ".js", ".ts", ".md", ".json", ".yml")
AWKWARD = ["a", ".", "... ", "key", "://", "sk-", "eyJ", "curl ", "password='", "token=a1b2c3d4e5 "]


def timed(secrets, text):
    started = time.process_time()
    found = secrets.find(text)
    return found, time.process_time() - started


def main(folders):
    size = seconds = count = 0
    for path in (path for folder in folders for path in Path(folder).rglob("*")):
        if path.suffix in SUFFIXES and path.is_file():
            text = path.read_text(errors="replace")
            found, took = timed(Secrets(), text)
            for start, end, _ in found:
                print(f"{path.name}: {text[max(start - 30, 0) : start]!r} {text[start:end][:40]!r}")
            size += len(text) / 1e6
            seconds += took
            count += len(found)
    print(f"{count} found in {size:.1f} MB, in {seconds:.2f} s")

    known = Secrets().with_values(f"Qz7Lm2Xv9Rk4{number:04}Tb8" for number in range(30))
    for piece in AWKWARD:
        times = [timed(known, piece * (length // len(piece)))[1] for length in (20_000, 200_000)]
        print(f"{piece!r:22} 20 kB {times[0]:.2f} s, 200 kB {times[1]:.2f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
