import random

from bonsai_nb.bisection.hunks import Diff, fewest
from bonsai_nb.bisection.search import Ancestry
from bonsai_nb.core.snapshot import File
from support.histories import graph


def narrowed(parents, state_of, width):
    tested = []

    def test(versions):
        tested.extend(versions)
        return {version: state_of(int(version)) for version in versions}

    named = {str(n): list(map(str, above)) for n, above in parents.items() if n}
    suspects = Ancestry(named).narrow(test, {"0": "good", str(max(parents)): "bad"}, width)
    return list(map(int, suspects)), tested


def test_the_culprit_is_always_among_the_suspects():
    for seed in range(300):
        chance = random.Random(seed)
        parents, ancestors, culprit, broken = graph(chance, chance.randrange(2, 120))

        def state_of(number, broken=broken, ancestors=ancestors, culprit=culprit):
            return (
                "skipped" if number in broken else "bad" if culprit in ancestors[number] else "good"
            )

        suspects, tested = narrowed(parents, state_of, chance.choice([1, 2, 4]))
        assert culprit in suspects and len(tested) == len(set(tested)), seed
        if broken.isdisjoint([culprit, *parents[culprit]]):
            assert suspects == [culprit], seed


def test_a_long_broken_stretch_is_not_crawled_through():
    line = {n: [n - 1] if n else [] for n in range(2001)}
    for culprit, expected in ((1900, [1900]), (1000, list(range(500, 1501)))):

        def state_of(number, culprit=culprit):
            return "skipped" if 500 <= number < 1500 else "bad" if number >= culprit else "good"

        suspects, tested = narrowed(line, state_of, 2)
        assert suspects == expected and len(tested) < 50


def test_a_failure_that_was_mended_is_not_blamed_for_its_return():
    line = {n: [n - 1] if n else [] for n in range(13)}
    suspects, _ = narrowed(line, lambda n: "bad" if 3 <= n <= 5 or n >= 11 else "good", 2)
    assert suspects == [11]


def test_a_failure_that_was_mended_on_one_branch_is_followed_down_the_other():
    parents = {"1": ["0"], "2": ["1"], "3": ["2"], "mend": ["3"], "4": ["3"], "5": ["4", "mend"]}
    known = {"mend": "good", "4": "bad", "5": "bad"}

    def test(versions):
        return {version: "good" if version == "1" else "bad" for version in versions}

    assert Ancestry(parents).narrow(test, known, 1) == ["2"]


def files(**texts):
    return {name: File(text.encode()) for name, text in texts.items()}


def test_two_hunks_that_only_fail_together_are_found():
    old = "".join(f"{n}\nsame {n}\n" for n in range(40))
    difference = Diff(files(a=old), files(a=old.replace("\nsame", "!\nsame"), b="new\n"))

    def fails(sets):
        texts = [difference.with_only(hunks)["a"].data for hunks in sets]
        return [b"\n3!" in text and b"\n31!" in text for text in texts]

    diff = difference.diff(fewest(difference.hunks, fails, 2, 150))
    assert [line for line in diff.splitlines() if line[0] == "+"] == ["+++ b/a", "+3!", "+31!"]


def test_a_hunk_is_taken_back_after_its_file_has_moved_and_grown():
    difference = Diff(files(a="1\n2\n3\n4\n"), files(b="1\nX\n3\n4\n"))
    later = files(c="0\n1\nX\n3\n4\n")
    assert difference.taken_back(difference.hunks, later) == files(c="0\n1\n2\n3\n4\n")
    assert difference.taken_back(difference.hunks, files(b="1\nY\n3\n4\n")) is None
