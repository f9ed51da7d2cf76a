"""Where a model's name leads, and which key may go there."""

import os
import re
from dataclasses import dataclass, field

from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.lazy import httpx


@dataclass(frozen=True)
class Provider:
    title: str
    url: str  # unless one of `url_variables` is set
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]
    path: str = "/v1"  # what its makers' own clients add to that variable


PROVIDERS = {
    "openai": Provider(
        "OpenAI",
        "https://api.openai.com/v1",
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        ("OPENAI_API_KEY",),
        path="",
    ),
    "anthropic": Provider(
        "Anthropic",
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_BASE_URL",),
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ),
    "gemini": Provider(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL"),
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        path="/v1beta/openai",
    ),
    "openrouter": Provider(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_BASE_URL", "OPENROUTER_API_BASE"),
        ("OPENROUTER_API_KEY",),
        path="",
    ),
    "azure": Provider(
        "Azure",
        "",
        ("AZURE_OPENAI_ENDPOINT",),
        ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        path="",
    ),
    "ollama": Provider("Ollama", "http://127.0.0.1:11434/v1", ("OLLAMA_HOST",), ()),
}
_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")


@dataclass(frozen=True)
class Address:
    url: str
    origin: str  # the setting that it came from
    key: str = field(default="", repr=False)
    key_origin: str = "BONSAI_API_KEY"  # where the key came from, or could
    provider: str = ""  # whose service it is, if that is known

    def at(self, path: str) -> str:
        """Azure's address may end in a query."""
        base, mark, query = self.url.partition("?")
        return f"{base}{path}{mark}{query}"

    @property
    def root(self) -> str:
        """Where a local server has its own, further routes."""
        return self.url.removesuffix("/v1")

    @property
    def headers(self) -> dict[str, str]:
        if not self.key:
            return {}
        bearer = {"Authorization": f"Bearer {self.key}"}
        if self.key_origin.endswith("_TOKEN"):
            return bearer
        if self.provider == "anthropic":  # its list of models takes only these
            return bearer | {"x-api-key": self.key, "anthropic-version": "2023-06-01"}
        return bearer | {"api-key": self.key} if self.provider == "azure" else bearer


def address_of(kind: str, settings: Settings) -> Address:
    """For a provider's name, or that of a server which the user added."""
    if kind not in PROVIDERS:
        saved = settings.servers[kind]
        origin = settings.origin("servers")
        return _with_key(_tidy(saved.url), origin, "openai", saved.key, origin)

    if settings.base_url:
        url = _tidy(settings.base_url, is_azure=kind == "azure")
        origin = settings.origin("base_url")
    else:
        url, origin = _usual_url(kind)
    if not url:
        raise InputError("Set AZURE_OPENAI_ENDPOINT to the address of your Azure resource.")
    key = settings.api_key if _is_key_meant_for(kind, settings) else ""
    return _with_key(url, origin, kind, key, settings.origin("api_key"))


def has_key(kind: str) -> bool:
    return bool(_variable(PROVIDERS[kind].key_variables))


def _is_key_meant_for(kind: str, settings: Settings) -> bool:
    """`api_key` was set for some one model. It must not follow the user to another provider."""
    if settings.base_url or settings.origin("api_key").endswith(" argument"):
        return True
    chosen_with_it = settings.model_beside_key().partition(":")[0]
    return kind == chosen_with_it or (not chosen_with_it and kind in ("openai", "ollama"))


def _with_key(url: str, origin: str, kind: str, key: str, key_origin: str) -> Address:
    provider = _provider_at(url, kind)
    is_azure = kind == "azure" or _site(url)[1].endswith(_AZURE_HOSTS)
    service = provider or ("azure" if is_azure else "")
    if key.strip():
        return Address(url, origin, key.strip(), key_origin, service)
    if provider and (names := PROVIDERS[provider].key_variables):
        name = _variable(names) or names[0]
        return Address(url, origin, os.environ.get(name, "").strip(), name, service)
    return Address(url, origin, provider=service)


def _provider_at(url: str, kind: str) -> str:
    """The provider whose key belongs to this address. With a gateway set, it is the gateway's."""
    if _site(url) == _site(_usual_url(kind)[0]):
        return kind
    for name in PROVIDERS:
        usual = _usual_url(name)[0]
        is_hosted = name == "azure" or _site(usual) == _site(PROVIDERS[name].url)
        if usual and is_hosted and _site(url) == _site(usual):
            return name
    return ""


def _usual_url(kind: str) -> tuple[str, str]:
    provider = PROVIDERS[kind]
    if not (name := _variable(provider.url_variables)):
        return provider.url, f"the default; see {provider.url_variables[0]}"
    url = os.environ[name].strip().rstrip("/")
    if kind == "ollama":
        url = _ollama_url(url)
    if not re.search(r"/(v1|openai)(/chat/completions)?$", url):
        url = url.removesuffix("/v1beta") + provider.path
    return _tidy(url, is_azure=kind == "azure"), name


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST also tells the server where to listen, so any part of it may be missing."""
    if "://" not in host:
        name, slash, path = host.partition("/")
        name = f"[{name}]" if name.count(":") > 1 and "[" not in name else name
        host = f"http://{name}{'' if re.search(r':[0-9]+$', name) else ':11434'}{slash}{path}"
    return re.sub(r"://(0\.0\.0\.0|\[::\]|(?=:))", "://127.0.0.1", host)


def _tidy(given: str, is_azure: bool = False) -> str:
    """From an address as people copy it, to the one that `/chat/completions` is added to."""
    base, mark, query = given.strip().partition("?")
    base = base.rstrip("/").removesuffix("/chat/completions")
    if (is_azure or _site(base)[1].endswith(_AZURE_HOSTS)) and not (
        "/openai/deployments/" in base and "api-version=" in query
    ):
        return re.sub(r"(/openai(/.*)?|/api/projects/.*|/models)$", "", base) + "/openai/v1"
    is_bare = re.fullmatch(r"\w+://[^/]+", base)
    return f"{base}{'/v1' if is_bare else ''}{mark}{query}"


def _site(url: str) -> tuple[str, str, int | None]:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        return "", "", None
    return parsed.scheme, parsed.host, parsed.port


def _variable(names: tuple[str, ...]) -> str:
    return next((name for name in names if os.environ.get(name, "").strip()), "")
