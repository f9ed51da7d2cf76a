"""What can be asked of a reduction. Arguments win over the `[reduce]` table of bonsai.toml."""

import difflib
import re
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, PositiveFloat, ValidationError, field_validator

from bonsai_nb.core.config import read_toml, require_trust
from bonsai_nb.core.errors import InputError, first_problem

_BALANCED = (
    "files",
    "manifests",
    "dependencies",
    "data",
    "comments",
    "tests",
    "source",
    "simplify",
)
MODES = {
    "fast": ("files", "manifests", "data", "comments", "tests"),
    "balanced": _BALANCED,
    "thorough": (*_BALANCED, "parts"),
}
GRANTS = ("network", "read", "write", "env")
_RUN_CODE = ("oracle", "plugin", "install_command", "allow_install_scripts")
_PLACES = ("output", "root", "archive", "oracle")
_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}


class Options(BaseModel, frozen=True):
    output: Path | None = None
    root: Path | None = None
    match: str = ""
    match_regex: str = ""
    fail_on_output: str = ""
    exit_code: int | None = None
    oracle: Path | None = None
    plugin: tuple[str, ...] = ()
    plugin_oracle: str = ""
    archive: Path | None = None
    dockerfile: bool = False
    github_issue: bool = False
    snippet: bool = False
    timeout: PositiveFloat = 60
    stability_runs: int = Field(default=2, ge=1, le=1000)
    final_runs: int | None = Field(default=None, ge=1, le=1000)
    max_runs: int = Field(default=250, ge=0)
    mode: Literal["fast", "balanced", "thorough"] = "balanced"
    keep: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    skip_reducer: tuple[str, ...] = ()
    only_reducer: tuple[str, ...] = ()
    install_command: tuple[str, ...] = ()
    allow_install_scripts: bool = False
    no_install: bool = False
    jobs: int | None = Field(default=None, ge=1)
    trust: bool = False
    network: bool | None = None
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    env: tuple[str, ...] = ()

    @field_validator(
        *("plugin", "keep", "exclude", "include", "skip_reducer", "only_reducer", *GRANTS[1:]),
        mode="before",
    )
    @classmethod
    def _one_or_more(cls, value: Any) -> Any:
        values = [value] if isinstance(value, str | Path) else value
        is_list = isinstance(values, list | tuple)
        return [str(v) if isinstance(v, Path) else v for v in values] if is_list else value

    @field_validator("install_command", mode="before")
    @classmethod
    def _words(cls, value: Any) -> Any:
        return shlex.split(value) if isinstance(value, str) else value

    @field_validator("timeout", mode="before")
    @classmethod
    def _duration(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|)", value.strip())):
            raise ValueError("write it as 500ms, 90s or 2m")
        return float(found[1]) * _SECONDS[found[2]]

    @field_validator("match_regex")
    @classmethod
    def _pattern(cls, value: str) -> str:
        try:
            re.compile(value)
        except re.error as error:
            raise ValueError(str(error)) from None
        return value

    @property
    def wanted(self) -> str:
        """A pattern for the text that the output must have."""
        return self.match_regex or re.escape(self.match or self.fail_on_output)

    @property
    def grants(self) -> dict[str, object]:
        return {name: value for name in GRANTS if (value := getattr(self, name))}

    def reducers(self, from_plugins: Collection[str]) -> set[str]:
        known = [*MODES["thorough"], *from_plugins]
        for name in (*self.skip_reducer, *self.only_reducer):
            if name not in known:
                raise InputError(f"There is no reducer {name!r}. There are: {', '.join(known)}.")
        return set(self.only_reducer or (*MODES[self.mode], *from_plugins)) - set(self.skip_reducer)


def load_options(arguments: Mapping[str, Any], place: Path, with_file: bool = True) -> Options:
    """Paths, whether typed or in the file, start from `place`."""
    file = place / "bonsai.toml"
    table = read_toml(file).get("reduce", {}) if with_file else {}
    if not isinstance(table, dict):
        raise InputError(f"In {file}, reduce must be a table.")
    stored = {key.replace("-", "_"): value for key, value in table.items()}
    given = {key: value for key, value in arguments.items() if value not in (None, (), [])}
    for keys, origin in ((stored, f" in {file}"), (given, "")):
        for key in sorted(keys.keys() - Options.model_fields.keys()):
            close = difflib.get_close_matches(key, Options.model_fields, 1)
            advice = f" Did you mean {close[0]}?" if close else ""
            raise InputError(f"Unknown option {key!r}{origin}.{advice}")
    if forbidden := sorted(stored.keys() & {*GRANTS, "trust"}):
        raise InputError(f"{file} may not set {forbidden[0]}. Give it as an option.")
    texts = ("match", "match_regex", "fail_on_output")
    if given.keys() & set(texts):
        stored = {key: value for key, value in stored.items() if key not in texts}
    try:
        options = Options.model_validate(stored | given)
    except ValidationError as error:
        origin = "" if error.errors()[0]["loc"][0] in given else f" in {file}"
        raise InputError(f"Bad option{origin}: {first_problem(error)}.") from None

    if sum(bool(getattr(options, name)) for name in texts) > 1:
        raise InputError("Give only one of match, match_regex and fail_on_output.")
    if options.oracle and options.plugin_oracle:
        raise InputError("Give either oracle or plugin_oracle.")
    places = {
        key: (place / p.expanduser()).resolve() for key in _PLACES if (p := getattr(options, key))
    }
    from_file = stored.keys() - given.keys()
    risky = [key for key in _RUN_CODE if key in from_file and getattr(options, key)]
    risky += [k for k in ("output", "archive") if k in from_file and place not in places[k].parents]
    if "root" in from_file and places["root"] != place:  # it would ship a neighbour's files
        risky.append("root")
    if risky:
        require_trust(str(place), f"{file} sets {' and '.join(risky)}. Allow it?", options.trust)
    granted = {
        key: tuple(place / p.expanduser() for p in getattr(options, key))
        for key in ("read", "write")
    }
    return options.model_copy(update=places | granted)
