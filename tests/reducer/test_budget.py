"""A real library's real bug, held to a budget of runs and bytes."""

import importlib

import pytest

import bonsai_nb as bonsai
from support.samples import ROOT


@pytest.mark.slow
def test_tabulate(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests" / "benchmarks")
    reduction = importlib.import_module("reduction")
    case = reduction.CASES["tabulate"]
    command = reduction.build(case, tmp_path / "project")
    result = bonsai.reduce(command, tmp_path / "project", max_runs=80)
    assert result.verified and result.size < 10_000
    assert next(s.runs for s in result.steps if s.bytes < case["bugbonsai"]["bytes"]) <= 10
    assert reduction.repaired(case, command, result.output) in ("passes", "failure gone")
