"""Which models can be used here, and what is wrong with those that cannot."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import ModelError
from bonsai_nb.core.job import Job
from bonsai_nb.models import pi
from bonsai_nb.models.base import Request
from bonsai_nb.models.choose import OLLAMA, SEARCH, choose_model, server
from bonsai_nb.models.weights import BONSAI

USUAL_SERVERS = {"llama-server": "http://127.0.0.1:8080/v1", "Ollama": OLLAMA}


@dataclass(frozen=True)
class Offer:
    name: str  # empty for a source that has nothing to offer; `note` then says why
    source: str
    note: str = ""
    needs_download: bool = False
    url: str = ""  # of a server that was found, rather than configured


def offers(settings: Settings, job: Job, look: bool = False) -> Iterator[Offer]:
    """With `look`, also asks the ports on which local servers usually listen."""
    yield Offer(SEARCH, "Built in", "small edits to Python, with no model")
    for name, weights in BONSAI.items():
        missing = not weights.path.exists()
        note = f"{weights.megabytes} MB" + (", suggested" if name == "bonsai-4b" else "")
        yield Offer(name, "On this machine", note, needs_download=missing)
    if settings.base_url:
        yield from _served("Your server", settings, job)
    for source, url in USUAL_SERVERS.items() if look else ():
        yield from _served(source, Settings(base_url=url), job, url)  # and no key of the user's
    if not shutil.which("pi"):
        yield Offer("", "Pi", f"Not found. {pi.INSTALL}")
        return
    try:
        found = [Offer(name, "Pi") for name in pi.list_models(job)]
        yield from found or [Offer("", "Pi", "No provider is set up. Run `pi`, and use /login.")]
    except ModelError as error:
        yield Offer("", "Pi", str(error))


def _served(source: str, settings: Settings, job: Job, url: str = "") -> list[Offer]:
    kind = "ollama" if source == "Ollama" else "openai"
    try:
        ids = server(kind, "", settings).list_models(job)
    except ModelError as error:
        return [Offer("", source, f"Nothing usable at {url}." if url else str(error))]
    found = [Offer(f"{kind}:{id}", source, url=url) for id in ids]
    return found or [Offer("", source, "It has no models.")]


def try_model(settings: Settings, job: Job) -> str:
    """Sends one tiny request with no code in it, and says how that went."""
    if settings.model == SEARCH:
        return "The search needs no connection."
    model = choose_model(settings)
    context = model.connect(job).context
    model.reply(Request("Be brief.", "Reply with the word OK.", max_tokens=8), job, lambda _: None)
    return "It answers" + (f", with a context of {context:,} tokens." if context else ".")
