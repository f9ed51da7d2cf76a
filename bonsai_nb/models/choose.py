"""From a model's name to the model."""

import os

from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import InputError
from bonsai_nb.models.base import Model
from bonsai_nb.models.embedded import Embedded
from bonsai_nb.models.openai import OPENAI, Server
from bonsai_nb.models.pi import Pi
from bonsai_nb.models.replay import Replay
from bonsai_nb.models.weights import BONSAI

SEARCH = "search"
OLLAMA = "http://127.0.0.1:11434/v1"
HOW_TO_CHOOSE = (
    'Choose a model with model="bonsai-4b" (runs on this machine), "ollama:ID", "openai:ID", '
    '"pi:PROVIDER:ID" or "PATH.gguf", or set BONSAI_MODEL.'
)


def choose_model(settings: Settings) -> Model:
    """Connects to nothing yet, so that a replayed call needs no server."""
    name = settings.model
    kind, _, model_id = name.partition(":")
    if kind in ("openai", "ollama") and model_id:
        return server(kind, model_id, settings)
    if kind == "pi" and all(model_id.partition(":")):
        return Pi(name, settings)
    if kind == "replay" and model_id:
        return Replay(model_id)
    if name in BONSAI or name.endswith(".gguf"):
        return Embedded(name, settings)
    if name == SEARCH:
        raise InputError(f"This needs a model. The built-in search can only fix. {HOW_TO_CHOOSE}")
    raise InputError(f"Unknown model {name!r} (from {settings.origin('model')}). {HOW_TO_CHOOSE}")


def usual_context(settings: Settings) -> int:
    """For a server that does not tell. Ollama's default is small, and it drops the excess in silence."""
    return 4096 if settings.model.startswith("ollama:") else 16_384


def server(kind: str, model_id: str, settings: Settings) -> Server:
    url = settings.base_url or (OLLAMA if kind == "ollama" else OPENAI)
    origin = (
        settings.origin("base_url") if settings.base_url else "the default; see BONSAI_BASE_URL"
    )
    # OpenAI's key goes to OpenAI alone.
    key = settings.api_key or (os.environ.get("OPENAI_API_KEY", "") if url == OPENAI else "")
    return Server(f"{kind}:{model_id}", model_id, url, origin, settings, key)
