import textwrap

import pytest

from bonsai_nb.analysis.dependence import python_depends
from bonsai_nb.analysis.script_dependence import script_depends


@pytest.mark.parametrize(
    ("body", "depends"),
    [
        ("r = calc.f()\nassert r == 1  # here", True),
        (
            "out = StringIO()\nwith redirect_stdout(out):\n    calc.f()\nassert out.getvalue()  # here",
            True,
        ),
        ("calc.save(tmp_path / 'a')\nassert (tmp_path / 'a').read_text()  # here", True),
        ("seen = []\ncalc.each(seen.append)\nassert seen  # here", True),
        ("m = importlib.import_module('calc')\nassert m.f()  # here", True),
        ("try:\n    calc.f()\nexcept KeyError:\n    pytest.fail('raised')  # here", True),
        ("if calc.f():\n    return\nassert False  # here", True),
        ("r = calc.f()\npytest.fail(f'bug: {r}')  # here", False),
        ("try:\n    calc.f()\nfinally:\n    assert False  # here", False),
        ("r = calc.f()\nassert False and r  # here", False),
        ("print(len(calc.f()))\nassert len([]) == 1  # here", False),
    ],
)
def test_python(body, depends):
    text = "import calc\ndef test_a(tmp_path):\n" + textwrap.indent(body, "    ")
    assert python_depends(text, text.partition("# here")[0].count("\n") + 1, {"calc"}) is depends


@pytest.mark.parametrize(
    ("body", "depends"),
    [
        ("const r =\n  mean([1]);\nassert.equal(r, 2); // here", True),
        ("const out = [];\nout.push(mean([1]));\nassert.deepEqual(out, []); // here", True),
        ("return mean(1).then((v) => {\n  assert.equal(v, 2); // here\n});", True),
        ("const u = 'http://x'; const r = mean(u);\nassert.ok(r); // here", True),
        ("if (mean([1]) !== 2) {\n  assert.fail(); // here\n}", True),
        ("mean([2, 2])\nassert.ok(false) // here", False),
        ("const r = mean([2]);\nassert.fail(`got ${r}`); // here", False),
        ("const n = 1;\nmean([2]);\nexpect(n).toBe(2); // here", False),
    ],
)
def test_javascript(body, depends):
    text = f"const {{ mean }} = require('../index.js');\ntest('a', () => {{\n{body}\n}});"
    assert script_depends(text, text.partition("// here")[0].count("\n") + 1, ["calc"]) is depends
