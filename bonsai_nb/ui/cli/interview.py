"""Puts the questions that tell branches apart to a user at a terminal."""

import string

import click

from bonsai_nb.core.behaviour import Answer, Asked
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.text import some
from bonsai_nb.session import answering, questions
from bonsai_nb.session.handles import Session, caller_of
from bonsai_nb.session.state import Caller
from bonsai_nb.ui.cli import repl
from bonsai_nb.ui.progress import printable


def put_questions(session: Session) -> None:
    caller = caller_of(session)
    state = caller.state
    while questions.is_pressing(state):
        answer = _ask(caller, questions.open_questions(state)[0])
        if answer is None:
            return
        answering.give(caller, answer, ())


def _ask(caller: Caller, asked: Asked) -> Answer | None:
    """Options have letters, since a number may be the value itself."""
    click.secho(printable(f"\nWhat should {asked.call.source} give?"), bold=True)
    options = dict(zip(string.ascii_lowercase, asked.groups(), strict=False))
    for letter, (behaviour, nodes) in options.items():
        click.echo(printable(f"  {letter}) {behaviour}   ({some([f'#{id}' for id in nodes])})"))
    while typed := repl.ask("A letter, the right value, or Enter to skip: "):
        try:
            if typed in options:
                return questions.as_the_node_does(asked, options[typed][1][0])
            return questions.as_typed(caller, asked, typed)
        except InputError as error:
            click.echo(printable(str(error)), err=True)
    return None
