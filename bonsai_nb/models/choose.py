"""From a model's name to the model."""

from bonsai_nb.core.config import Settings
from bonsai_nb.core.controls import CHOOSE_MODEL
from bonsai_nb.core.errors import InputError
from bonsai_nb.models.base import Model
from bonsai_nb.models.embedded import Embedded
from bonsai_nb.models.openai import Server
from bonsai_nb.models.pi import Pi
from bonsai_nb.models.providers import PROVIDERS, address_of
from bonsai_nb.models.replay import Replay
from bonsai_nb.models.weights import BONSAI

SEARCH = "search"


def choose_model(settings: Settings) -> Model:
    """Connects to nothing yet, so that a replayed call needs no server."""
    name = settings.model
    kind, _, model_id = name.partition(":")
    if (kind in PROVIDERS or kind in settings.servers) and model_id:
        return server(kind, model_id, settings)
    if kind == "pi" and all(model_id.partition(":")):
        return Pi(name, settings)
    if kind == "replay" and model_id:
        return Replay(model_id)
    if name in BONSAI or name.endswith(".gguf"):
        return Embedded(name, settings)
    if name == SEARCH:
        raise InputError(f"This needs a model. The built-in search can only fix. {CHOOSE_MODEL}")
    raise InputError(f"Unknown model {name!r} (from {settings.origin('model')}). {CHOOSE_MODEL}")


def usual_context(settings: Settings) -> int:
    """For a server that does not tell."""
    return 64_000 if settings.model.startswith(("anthropic:", "gemini:")) else 16_384


def server(kind: str, model_id: str, settings: Settings) -> Server:
    return Server(f"{kind}:{model_id}", model_id, address_of(kind, settings), settings)
