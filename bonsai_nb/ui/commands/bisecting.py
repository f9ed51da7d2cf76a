"""`bisect`."""

from pathlib import Path
from typing import Any

import click

from bonsai_nb.session.handles import Bisection, without_replay
from bonsai_nb.ui.commands.fixing import open_for_issue
from bonsai_nb.ui.commands.front_end import FrontEnd
from bonsai_nb.ui.commands.grammar import WithCommand
from bonsai_nb.ui.commands.sessions import open_session, session_options
from bonsai_nb.ui.consent import asking


@click.command(cls=WithCommand)
@click.option(
    "--good", required=True, metavar="REF|PACKAGE==VERSION", help="A version where it worked."
)
@click.option("--bad", help="One where it fails. By default, what you have now.")
@click.argument("path", required=False)
@session_options
def bisect(
    front: FrontEnd,
    /,
    good: str,
    bad: str | None,
    test: Path | None,
    may_download: bool,
    **options: Any,
) -> Bisection | None:
    """Find the commit or release that broke a check, and the lines that did.

    Exits with 0 when it found one, 1 when it has only a range, and 2 on an error.
    """
    is_for_issue = test or options["issue"] or options["error"]
    if not front.replays:  # the same command finds the journal of one that was killed
        options["name"] = options["name"] or "bisect"
    session = open_for_issue(front, options, test) if is_for_issue else open_session(front, options)
    if session is None:
        return None
    if is_for_issue:
        asking(lambda: session.reproduce(test), may_download)
    caller = session if front.replays else without_replay(session)
    found = asking(lambda: caller.bisect(good, bad))
    front.keep(session, found.node if found.node and found.node.verdict == "PASS" else None, False)
    return found
