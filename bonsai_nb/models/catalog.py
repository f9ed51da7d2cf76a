"""Which models can be used here, and what is wrong with those that cannot."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bonsai_nb.core.config import ModelServer, Settings, remember
from bonsai_nb.core.errors import InputError, ModelError
from bonsai_nb.core.job import Job
from bonsai_nb.models import pi
from bonsai_nb.models.base import Request
from bonsai_nb.models.choose import SEARCH, choose_model, server
from bonsai_nb.models.openai import Server
from bonsai_nb.models.providers import PROVIDERS, address_of, has_key
from bonsai_nb.models.weights import BONSAI

USUAL_SERVERS = {"llama-server": "http://127.0.0.1:8080/v1", "Ollama": PROVIDERS["ollama"].url}


@dataclass(frozen=True)
class Offer:
    name: str  # empty for a source that has nothing to offer; `note` then says why
    source: str
    note: str = ""
    needs_download: bool = False
    url: str = ""  # of a server that was found, rather than configured


def offers(settings: Settings, job: Job, look: bool = False) -> Iterator[Offer]:
    """With `look`, also asks the ports on which local servers usually listen, and hosted ones."""
    yield Offer(SEARCH, "Built in", "small edits to Python, with no model")
    for name, weights in BONSAI.items():
        missing = not weights.path.exists()
        note = f"{weights.megabytes} MB" + (", suggested" if name == "bonsai-4b" else "")
        yield Offer(name, "On this machine", note, needs_download=missing)
    if settings.base_url:
        yield from _served("Your server", "openai", settings, job)
    for name in settings.servers:
        yield from _served(name, name, settings, job)
    for kind, provider in PROVIDERS.items():
        is_moved = any(os.environ.get(name) for name in provider.url_variables)
        if settings.base_url or not (has_key(kind) or is_moved):
            continue
        if look and kind != "azure":  # which lists what it sells, not what is deployed
            yield from _served(provider.title, kind, Settings(), job)
        else:
            yield Offer("", provider.title, f"It is set up. Name a model as `{kind}:ID`.")
    for source, url in USUAL_SERVERS.items() if look else ():
        kind = "ollama" if source == "Ollama" else "openai"
        if settings.base_url or not (kind == "ollama" and os.environ.get("OLLAMA_HOST")):
            yield from _served(source, kind, Settings(base_url=url), job, url)  # with no key
    if not shutil.which("pi"):
        yield Offer("", "Pi", f"Not found. {pi.INSTALL}")
        return
    try:
        found = [Offer(name, "Pi") for name in pi.list_models(job)]
        yield from found or [Offer("", "Pi", "No provider is set up. Run `pi`, and use /login.")]
    except ModelError as error:
        yield Offer("", "Pi", str(error))


def _served(source: str, kind: str, settings: Settings, job: Job, url: str = "") -> list[Offer]:
    try:
        ids = server(kind, "", settings).list_models(job)
    except ModelError as error:
        return [Offer("", source, f"Nothing usable at {url}." if url else str(error))]
    found = [Offer(f"{kind}:{id}", source, url=url) for id in ids]
    return found or [Offer("", source, "It has no models.")]


def add_server(url: str, key: str, job: Job) -> str:
    """Saves a server if it answers, and returns its name. Its models are then NAME:ID."""
    url = url.strip() if "://" in url else f"http://{url.strip()}"
    if not (host := re.match(r"\w+://(?:[^/@]*@)?([^/?]+)", url)):
        raise InputError("Give the server's address, such as http://127.0.0.1:8080/v1.")
    name = re.sub(r"[^\w.]+", "-", host[1]).strip("-")
    name = f"{name}-server" if name in (*PROVIDERS, "pi", "replay") else name
    added = {name: ModelServer(url=url, key=key.strip())}
    address = replace(address_of(name, Settings(servers=added)), origin="the menu")
    address = replace(address, key_origin="the menu") if key.strip() or not address.key else address
    Server(name, "", address, Settings()).list_models(job)
    remember(servers=added)
    return name


def remember_model(model: str, url: str, job: Job) -> None:
    """A server that was only found has to be saved too."""
    if url:
        model = f"{add_server(url, '', job)}:{model.partition(':')[2]}"
    elif model.endswith(".gguf") and os.path.exists(os.path.expanduser(model)):
        model = os.path.abspath(os.path.expanduser(model))
    remember(model=model)


def try_model(settings: Settings, job: Job) -> str:
    """Sends one tiny request with no code in it, and says how that went."""
    if settings.model == SEARCH:
        return "The search needs no connection."
    model = choose_model(settings)
    context = model.connect(job).context
    model.reply(Request("Be brief.", "Reply with the word OK.", max_tokens=8), job, lambda _: None)
    return "It answers" + (f", with a context of {context:,} tokens." if context else ".")
