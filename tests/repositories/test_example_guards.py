"""A report that shows only a crash does not say what a guard should give."""

import pytest

import bonsai_nb as bonsai
from support.samples import write

MEAN = "return sum(xs) / len(xs)"
GUARDS = [
    f"{MEAN} if xs else None",
    f"{MEAN} if xs else 0",
    f"{MEAN} if xs else []",
    f"{MEAN} if xs else float('nan')",
    f"xs = xs if xs else [7]\n    {MEAN}",
    f"xs = xs or [7]\n    {MEAN}",
    f"if not xs:\n        return 7\n    {MEAN}",
    f"if not xs: return 7\n    {MEAN}",
    f"if xs:\n        {MEAN}",
    f"if not xs:\n        print('none')\n    else:\n        {MEAN}",
    f"if not xs:\n        xs = [7]\n    {MEAN}",
]
JS_MEAN = "return xs.reduce((a, b) => a + b) / xs.length"
JS_GUARDS = [
    JS_MEAN.replace("return", "return !xs.length ? 7 :"),
    f"if (!xs.length) return 7\n  {JS_MEAN}",
    f"if (xs.length) {{\n    {JS_MEAN}\n  }}",
    f"if (!xs.length) xs = [7]\n  {JS_MEAN}",
]
BESIDE_A_CALL_THAT_WORKS = ["{0}([1]))\n{0}([]))", "{0}([]))\n{0}([1]))"]


def verdicts(folder, path, template, old, fixes, example, error):
    files = {path: template.replace("BODY", old)}
    if path.endswith(".js"):
        files["package.json"] = '{"name": "calc", "main": "calc.js"}'
    check = ["node", "-e", "0"] if path.endswith(".js") else ["python", "-V"]
    report = f"Crash\n```\n{example}\n```\n{error}"
    reproduction = bonsai.repo(write(folder / "p", files)).session(report, check).reproduce()
    assert reproduction.verdict == "REPRODUCED"
    return {fix: reproduction.edit(template.replace("BODY", fix), path).verdict for fix in fixes}


def in_python(folder, *case):
    return verdicts(folder, "calc.py", "def mean(xs):\n    BODY\n", *case)


@pytest.mark.parametrize("calls", BESIDE_A_CALL_THAT_WORKS)
def test_a_call_that_works_does_not_vouch_for_a_guard(tmp_path, calls):
    example, error = calls.format("print(mean"), "ZeroDivisionError: division by zero"
    found = in_python(tmp_path, MEAN, GUARDS, example, error)
    assert found == dict.fromkeys(GUARDS, "UNCHECKED")


@pytest.mark.parametrize("calls", BESIDE_A_CALL_THAT_WORKS)
def test_nor_does_it_in_node(tmp_path, calls):
    template = "exports.mean = (xs) => {\n  BODY\n}\n"
    example = "const { mean } = require('calc')\n" + calls.format("console.log(mean")
    error = "TypeError: Reduce of empty array with no initial value"
    found = verdicts(tmp_path, "calc.js", template, JS_MEAN, JS_GUARDS, example, error)
    assert found == dict.fromkeys(JS_GUARDS, "UNCHECKED")


@pytest.mark.parametrize(
    ("old", "verdict"),
    [("for x in xs:\n        print(x)", "UNCHECKED"), ("xs.append(1)\n    return xs", "PASS")],
)
def test_an_empty_list_is_a_default_unless_it_is_filled(tmp_path, old, verdict):
    fix = f"if xs is None:\n        xs = []\n    {old}"
    error = "TypeError" if verdict == "UNCHECKED" else "AttributeError"
    assert in_python(tmp_path, old, [fix], "mean([1])\nmean(None)", error) == {fix: verdict}


def test_a_fix_that_does_the_work_for_both_calls_passes(tmp_path):
    fixes = [
        "return sum(map(float, xs)) / len(xs)",
        "return sum(float(x) for x in xs) / len(xs)",
        f"if isinstance(xs[0], str):\n        xs = [float(x) for x in xs]\n    {MEAN}",
        f"if isinstance(xs[0], str):\n        return mean([float(x) for x in xs])\n    {MEAN}",
        f"if isinstance(xs[0], int):\n        {MEAN}\n    else:\n        return mean([*map(int, xs)])",
    ]
    error = "TypeError: unsupported operand type(s) for +: 'int' and 'str'"
    found = in_python(tmp_path, MEAN, fixes, "print(mean([1]))\nprint(mean(['1', '3']))", error)
    assert found == dict.fromkeys(fixes, "PASS")


@pytest.mark.parametrize(
    ("old", "calls", "error", "fix"),
    [
        ("return int(xs)", "'0', '1.0'", "ValueError", "return int(float(xs))"),
        (
            "return int(xs)",
            "'0', '1,0'",
            "ValueError",
            "xs = xs.replace(',', '')\n    return int(xs)",
        ),
        (
            "sep = ','\n    a, b = xs.split(sep)\n    return a",
            "'1,2', '1;2'",
            "ValueError: not enough values to unpack (expected 2, got 1)",
            "sep = ','\n    if sep not in xs:\n        sep = ';'\n    a, b = xs.split(sep)\n    return a",
        ),
    ],
)
def test_a_real_zero_or_a_choice_by_the_input_is_no_default(tmp_path, old, calls, error, fix):
    example = f"for xs in {calls}:\n    print(mean(xs))"
    assert in_python(tmp_path, old, [fix], example, error) == {fix: "PASS"}


@pytest.mark.parametrize(("wish", "verdict"), [("", "PASS"), ("\n\nI expected `2`.", "FAIL")])
def test_what_pythons_message_expects_is_not_the_result(tmp_path, wish, verdict):
    old = "a, b = xs.split(',')\n    return int(a) + int(b)"
    fix = old.replace("xs.", "xs.replace(';', ',').")
    error = f"ValueError: not enough values to unpack (expected 2, got 1){wish}"
    assert in_python(tmp_path, old, [fix], "print(mean('1;2'))", error) == {fix: verdict}


def test_the_start_of_a_tally_is_no_default(tmp_path):
    template = (
        "def tally(xs):\n    seen = {'a': 0}\n    for x in xs:\n        BODY\n    return seen\n"
    )
    fixes = [
        "if x not in seen:\n            seen[x] = 0\n        seen[x] += 1",
        "seen[x] = seen.get(x, 0) + 1",
    ]
    case = "seen[x] += 1", fixes, "print(tally('abb'))", "KeyError: 'b'"
    assert verdicts(tmp_path, "calc.py", template, *case) == dict.fromkeys(fixes, "PASS")


@pytest.mark.parametrize(("rows", "verdict"), [("[[]]", "UNCHECKED"), ("[[1], [], [2]]", "PASS")])
def test_a_script_may_plant_a_default_for_some_of_its_rows(tmp_path, rows, verdict):
    script = f"def mean(xs):\n    BODY\nprint([mean(row) for row in {rows}])\n"
    folder = write(tmp_path / "p", {"calc.py": script.replace("BODY", MEAN)})
    root = bonsai.Session(folder, ["python", "calc.py"]).root
    assert root.edit(script.replace("BODY", GUARDS[-1]), "calc.py").verdict == verdict
