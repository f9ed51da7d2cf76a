"""The result is the same bug, however the failure is described."""

import subprocess
import sys

import pytest

import bonsai_nb as bonsai
from support.reducing import reduced, tangle, texts
from support.samples import PYTEST, write

MAIN = ["python3", "main.py"]


def test_it_does_not_slip_to_another_error(confinement):
    result = reduced({"main.py": 'pad = 0\nrates = {}\nrates["b"]\n', "notes.md": "x"}, MAIN)
    assert texts(result) == {"main.py": 'rates = {}\nrates["b"]\n'}
    assert result.failure == "KeyError: 'b'"


def test_what_a_run_writes_is_not_in_the_result():
    script = """\
        import os
        os.makedirs("out", exist_ok=True)
        open("out/log.txt", "w").write("ran")
        raise ValueError("cold")
        """
    result = reduced({"main.py": script}, MAIN)
    assert texts(result) == {"main.py": 'raise ValueError("cold")\n'}
    assert not (result.output / "out").exists()


def test_each_rejection_has_its_reason():
    result = reduced(tangle(0), MAIN, max_runs=10)
    assert "it no longer fails" in [why for _, why in result.rejections]
    assert all(why.startswith("it ") for _, why in result.rejections)


SUITE = {
    "shop/__init__.py": "from shop.cart import total\nfrom shop.mail import send\n",
    "shop/mail.py": "def send(to):\n    return to.lower()\n",
    "shop/cart.py": '''\
        """Prices."""


        def total(prices):
            # All but the first, by mistake.
            return sum(prices[1:])


        def count(prices):
            return len(prices)
        ''',
    "test_shop.py": """\
        import pytest
        from shop import send, total


        def test_mail():
            assert send(None)


        @pytest.mark.parametrize("prices, expected", [([], 0), ([0, 4], 4), ([5, 7], 12)])
        def test_total(prices, expected):
            assert total(prices) == expected
        """,
}


@pytest.mark.slow
def test_match_picks_one_of_two_failing_tests_and_its_code_stays_whole():
    left = texts(reduced(SUITE, PYTEST, match="assert 7 == 12", no_install=True))
    assert left["shop/cart.py"] == "def total(prices):\n    return sum(prices[1:])\n"
    assert "shop/mail.py" not in left
    assert "[([5, 7], 12)]" in left["test_shop.py"] and "test_mail" not in left["test_shop.py"]


def test_text_can_be_the_failure_of_a_command_that_succeeds():
    files = {"main.py": 'print("starting")\nprint("warning: dead link")\nprint("done")\n'}
    result = reduced(files, MAIN, fail_on_output="dead link")
    assert texts(result) == {"main.py": 'print("warning: dead link")\n'}


@pytest.mark.parametrize(
    "option, said",
    [
        ({"match": "absent"}, "not in the command's output"),
        ({"match_regex": r"\d{9}x"}, "not in the command's output"),
        ({"exit_code": 7}, "exits with 1, not 7"),
        ({"oracle": lambda run: False}, "does not accept"),
    ],
)
def test_a_failure_other_than_the_one_described_is_not_reduced(option, said):
    with pytest.raises(bonsai.ReductionError, match=said) as refusal:
        reduced({"main.py": "1 / 0\n"}, MAIN, **option)
    assert refusal.value.exit_code == 2


def test_a_predicate_decides_and_can_say_why_not():
    def oracle(run):
        return "two" in run.output or "the second word is gone"

    result = reduced({"main.py": 'print("one")\nprint("two")\n'}, MAIN, oracle=oracle)
    assert texts(result) == {"main.py": 'print("two")\n'}
    assert "the second word is gone" in [why for _, why in result.rejections]


def test_a_failure_that_an_excluded_file_prevents_is_the_copys_fault():
    files = {"main.py": 'open("data.txt")\n1 / 0\n', "data.txt": ""}
    with pytest.raises(bonsai.ReductionError, match=r"(?s)A copy does not fail as.*data\.txt"):
        reduced(files, MAIN, exclude="data.txt")


def test_a_repair_leaves_no_endless_loop():
    script = """\
        def share(n):
            return 1 / n

        text = [0]
        text.append(1)
        place = 0
        while sum(text[place:][:1]) != 1:
            share(text[0])
            place += 1
        """
    left = texts(reduced({"main.py": script}, MAIN))["main.py"]
    repaired = left.replace("1 / n", "n")
    assert repaired != left
    subprocess.run([sys.executable, "-c", repaired], timeout=20, check=True)


def test_the_command_runs_in_its_folder_below_the_root(tmp_path):
    files = {
        "apps/web/main.js": 'require("../../lib/rate.js").rate(null);\n',
        "apps/api/main.js": "",
        "lib/rate.js": "exports.rate = (x) => x.rate;\nexports.spare = 1;\n",
    }
    project = write(tmp_path / "project", files)
    result = bonsai.reduce(["node", "main.js"], project / "apps/web", root="../..")
    assert result.verified and set(result.files) == {"apps/web/main.js", "lib/rate.js"}
    assert "(cd apps/web && node main.js)" in (result.output / "README.bonsai.md").read_text()


def test_a_mistyped_command_is_no_reproduction():
    with pytest.raises(bonsai.ReductionError, match="with none of your files"):
        reduced({"main.py": "1 / 0\n"}, ["python3", "mian.py"])
