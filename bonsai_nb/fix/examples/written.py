"""A command's result may be a file that it writes, as a formatter's is, and not what it prints."""

import re
from dataclasses import replace

from bonsai_nb.fix.examples import shell
from bonsai_nb.fix.examples.dry_run import DryRun
from bonsai_nb.fix.examples.example import FILE_NAME, Example
from bonsai_nb.fix.examples.matching import likeness
from bonsai_nb.languages.snippets import TopLevel

_MOST_FILES = 4


def showing_files(example: Example) -> Example:
    """With a last step for each file that its commands name, to see what that then holds."""
    return replace(example, steps=[*example.steps, *_looks(example).values()])


def with_its_file(example: Example, run: DryRun) -> tuple[Example, DryRun]:
    """`run` is of `showing_files`. A file counts if it changed, and the report quotes its like."""
    size = len(example.steps)
    own = {number: outcome for number, outcome in run.outcomes.items() if number < size}
    quoted = [said.text for said in example.said if said.is_block and said.role]

    def nearness(text: str | None) -> float:
        return max((likeness(each, text or "") for each in quoted), default=0)

    least = max([0.5, *(nearness(outcome.text) for outcome in own.values())])
    for number, (name, step) in enumerate(_looks(example).items(), size):
        seen = run.outcomes.get(number)
        given = example.files.get(name, b"").decode(errors="replace")
        if seen and seen.text != given and nearness(seen.text) > least:
            outcomes = own | {size: replace(seen, step=size)}
            return replace(example, steps=[*example.steps, step]), replace(run, outcomes=outcomes)
    return example, replace(run, outcomes=own)


def _looks(example: Example) -> dict[str, TopLevel]:
    if not (example.is_shell and example.needs_a_folder):
        return {}
    targets = re.findall(rf"(?:>|\s-o|\s--output[= ]) ?({FILE_NAME})(?![\w/])", example.code)
    names = [*dict.fromkeys([*targets, *(name for name in example.files if name in example.code)])]
    return {name: shell.step_for(f"cat {name}", example.language) for name in names[:_MOST_FILES]}
