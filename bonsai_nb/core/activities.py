"""The ways in which a node comes about, and what each means for its verdict.

`fix/recipes.py` has the prompt and the reply's reader for those that a model is asked to do.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Activity:
    name: str  # in the record, and as `Node.activity`
    keeps_behaviour: bool = False  # it is judged against its parent, and need fix nothing
    adds_tests: bool = False  # it adds a file of tests, and leaves the code as it is
    shows_the_bug: bool = False  # it is evidence, not a change to rank or apply


ROOT = Activity("root")
FIX = Activity("fix")
EDIT = Activity("edit")
AGENT = Activity("agent")
REPRODUCE = Activity("reproduce", adds_tests=True, shows_the_bug=True)
REDUCE = Activity("reduce", shows_the_bug=True)
TESTS = Activity("tests", keeps_behaviour=True, adds_tests=True)
REFACTOR = Activity("refactor", keeps_behaviour=True)
EXCEPTIONS = Activity("exceptions", keeps_behaviour=True)

_BY_NAME = {
    activity.name: activity
    for activity in (ROOT, FIX, EDIT, AGENT, REPRODUCE, REDUCE, TESTS, REFACTOR, EXCEPTIONS)
}


def activity_named(name: str) -> Activity:
    """A record may name one that we do not know. That is judged as a fix is."""
    return _BY_NAME.get(name) or Activity(name)


# The strategies of reproductions that neither a model nor the user wrote.
ISSUES_EXAMPLE = "the issue's example"
PATCHS_TEST = "the patch's test"

TAKEN = "with a result taken as right"  # the hint of an example's test that asks for a fix's result
