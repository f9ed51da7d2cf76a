"""Damages good input at random. FUZZ=100 tries a hundred times as many cases."""

import contextlib
import copy
import os
import random
import re

import bonsai_nb as bonsai

_ODD_VALUES = [None, True, 0, -1, 2, 2**70, 1.5, 1e308, float("nan"), [], {}, [[]], [None], {"": 1}]
_ODD_VALUES += ["", " ", "x", "é→", "\0", "\ud800", "../x", "/", "a\r\nb", ["x"], {"x": "y"}]
_ODD_TEXT = [*"\n\r\t\f\0 \\\"'`#%!?()[]{}:;,=-+@é→\u2028\ufeff", "\r\n", '"""', "```", "9" * 5000]


def damaged_text(text, rng):
    pieces = re.findall(r"\w+|\s+|.", text) if rng.random() < 0.5 else text.splitlines(True)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(pieces) + 1)
        new = rng.choice([[], [rng.choice(_ODD_TEXT)], rng.choices(pieces or [""], k=2)])
        pieces[start : start + rng.choice([0, 1, 1, 2, len(pieces)])] = new
    return "".join(pieces)


def damaged_json(value, rng):
    value = copy.deepcopy(value)
    places = list(_places(value))
    holder, key = rng.choice(places)
    other, other_key = rng.choice(places)
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(rng.choice([other[other_key], *rng.sample(_ODD_VALUES, 3)]))
    return value


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def fuzz(read, samples, cases=200):
    """`read` must accept each sample, and either read or refuse each damaged one."""
    for sample in samples:
        read(sample)
    for seed in range(cases * int(os.environ.get("FUZZ", "1"))):
        rng = random.Random(seed)
        sample = rng.choice(samples)
        case = (damaged_text if isinstance(sample, str) else damaged_json)(sample, rng)
        try:
            with contextlib.suppress(bonsai.BonsaiError):
                read(case)
        except Exception as error:
            raise AssertionError(f"Seed {seed}: {ascii(case)[:2000]}") from error
