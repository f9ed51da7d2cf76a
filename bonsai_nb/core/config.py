"""Settings, strongest first: argument, environment, the project's file, the user's file."""

import difflib
import json
import os
import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import platformdirs
from pydantic import (
    BaseModel,
    Field,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    ValidationError,
    model_validator,
)

from bonsai_nb.core import controls, limits
from bonsai_nb.core.errors import ConsentError, InputError, first_problem
from bonsai_nb.core.inputs import read_text
from bonsai_nb.core.snapshot import fingerprint

_VARIABLES = (  # a later row wins
    ("BONSAI_PI_MODEL", "model"),
    ("BONSAI_MODEL", "model"),
    ("BONSAI_BASE_URL", "base_url"),
    ("BONSAI_API_KEY", "api_key"),
    ("BONSAI_CONFINEMENT", "confinement"),
    ("TAVILY_API_KEY", "tavily_key"),
)
_USER_ONLY = {
    *("base_url", "api_key", "confinement", "memory_mb", "network", "read", "write", "env"),
    "rows",
    *("docker", "web", "tavily_key", "tavily_url", "tavily_depth", "mcp", "allow", "servers"),
}


class McpServer(BaseModel, frozen=True, extra="forbid"):
    command: tuple[str, ...] = ()
    env: dict[str, str] = Field(default={}, repr=False)
    url: str = ""
    headers: dict[str, str] = Field(default={}, repr=False)

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command, as a list, or a url")
        return self


class ModelServer(BaseModel, frozen=True, extra="forbid"):
    url: str
    key: str = Field(default="", repr=False)


class Settings(BaseModel, frozen=True):
    model: str = "search"
    base_url: str = ""
    api_key: str = Field(default="", repr=False)
    servers: dict[str, ModelServer] = {}  # the model NAME:ID is on the server NAME
    context: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    model_timeout: PositiveFloat = 900
    timeout: PositiveFloat | None = None
    memory_mb: PositiveInt = 4096
    search_seconds: PositiveFloat = 60
    rows: bool = False  # a prompt may hold the first few values of each variable
    confinement: Literal["auto", "bubblewrap", "landlock"] = "auto"
    network: bool = False
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    env: tuple[str, ...] = ()
    # The agent's
    max_steps: int = Field(default=20, ge=1, le=limits.DEPTH)
    shell_timeout: PositiveFloat = 120
    tool_calls: Literal["auto", "native", "schema", "text"] = "auto"
    docker: str = Field(default="", pattern=r"^(\w[\w./:@-]*)?$")  # an image
    web: bool = False
    tavily_key: str = Field(default="", repr=False)
    tavily_url: str = "https://api.tavily.com"
    tavily_depth: Literal["basic", "advanced"] = "basic"
    mcp: dict[str, McpServer] = {}
    mcp_timeout: PositiveFloat = 120
    allow: tuple[str, ...] = ()

    _origins: dict[str, str] = PrivateAttr(default_factory=dict)
    _key_model: str = PrivateAttr(default="")

    def model_beside_key(self) -> str:
        """The model that is named where `api_key` is set, if one is."""
        return self._key_model

    def origin(self, name: str) -> str:
        """Where a value came from, for error messages."""
        return self._origins.get(name, "the default")


def home(kind: Literal["config", "cache", "data"]) -> Path:
    if moved := os.environ.get("BONSAI_HOME"):
        return Path(moved).expanduser().resolve() / ("" if kind == "config" else kind)
    folders = platformdirs.PlatformDirs("bonsai_nb", appauthor=False)
    return Path(getattr(folders, f"user_{kind}_dir"))


def load_settings(arguments: Mapping[str, object], project: Path | None = None) -> Settings:
    user_file = home("config") / "config.toml"
    project_file = project / "bonsai.toml" if project else None
    from_project = read_toml(project_file) if project_file else {}
    from_project.pop("reduce", None)  # the reducer's own table
    if forbidden := sorted(_USER_ONLY & from_project.keys()):
        raise InputError(f"{project_file} may not set {forbidden[0]}; set it in {user_file}.")

    from_user = read_toml(user_file)
    layers = [(str(user_file), from_user), (str(remembered_file()), _remembered(from_user))]
    layers += [(str(project_file), from_project)]
    layers += [(name, {key: os.environ.get(name) or None}) for name, key in _VARIABLES]
    layers += [(f"the {key} argument", {key: value}) for key, value in arguments.items()]
    values: dict[str, object] = {}
    origins: dict[str, str] = {}
    for origin, layer in layers:
        for key, value in layer.items():
            if key not in Settings.model_fields:
                close = difflib.get_close_matches(key, Settings.model_fields, 1)
                advice = f" Did you mean {close[0]}?" if close else ""
                raise InputError(f"Unknown setting {key!r} ({origin}).{advice}")
            if key in ("read", "write", "env", "allow") and isinstance(value, str | Path):
                value = [value]
            if value is not None:
                values[key], origins[key] = value, origin
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        origin = origins[str(error.errors()[0]["loc"][0])]
        raise InputError(f"Bad setting in {origin}: {first_problem(error)}.") from None
    settings._origins.update(origins)
    is_from_file = origins.get("api_key") == str(user_file)
    beside = from_user.get("model") if is_from_file else os.environ.get("BONSAI_MODEL")
    settings._key_model = str(beside or "")  # type: ignore[misc]  # only fields are frozen

    if origins.get("model") == str(project_file) and not _stays_with_user(settings):
        raise InputError(
            f"{project_file} may not send your code to {settings.model}. "
            f"To use that model, {controls.OWN_CHOICE}."
        )
    return settings


def _stays_with_user(settings: Settings) -> bool:
    name = settings.model
    if name.startswith("openai:"):
        return bool(settings.base_url)
    is_local = name.startswith(("search", "ollama:")) or (
        name.startswith("bonsai-") and ":" not in name
    )
    return is_local and not name.endswith((".gguf", ":cloud", "-cloud"))


def remembered_file() -> Path:
    """What the model menu saves. It is a file of its own, so that config.toml is never rewritten."""
    return home("config") / "models.json"


def _remembered(from_user: Mapping[str, object] = {}) -> dict[str, Any]:
    path = remembered_file()
    try:
        saved = dict(json.loads(read_text(path))) if path.exists() else {}
        if "servers" in saved and isinstance(own := from_user.get("servers"), dict):
            saved["servers"] |= own
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    return saved


def remember(*, model: str = "", servers: Mapping[str, ModelServer] = {}) -> None:
    saved = _remembered()
    if model:
        saved["model"] = model
    for name, server in servers.items():
        saved.setdefault("servers", {})[name] = server.model_dump()
    path = remembered_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    # Only its owner can read a temporary file, and so the keys.
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as staged:
        json.dump(saved, staged, indent=1)
    os.replace(staged.name, path)


def read_toml(path: Path) -> dict[str, object]:
    try:
        return dict(tomllib.loads(read_text(path))) if path.exists() else {}
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def is_trusted(subject: str) -> bool:
    return (home("data") / "trusted" / fingerprint(subject)).exists()


def remember_trust(subject: str) -> None:
    marker = home("data") / "trusted" / fingerprint(subject)
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.write_text(subject, "utf-8")


def require_trust(subject: str, question: str, is_given: bool = False) -> None:
    if is_given:
        remember_trust(subject)
    elif not is_trusted(subject):
        how = "Say so once with trust=True, or --trust on the command line."
        raise ConsentError(question, how, "trust", subject)
