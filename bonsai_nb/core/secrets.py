"""Which files hold credentials, and how secret-looking values are kept out of output."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

OUR_KEYS = (
    "BONSAI_API_KEY",
    "OPENAI_API_KEY",
    "LLAMA_API_KEY",
    "TAVILY_API_KEY",
    "HF_TOKEN",
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "JUPYTER_TOKEN",
    "JUPYTERHUB_API_TOKEN",
    "JPY_API_TOKEN",
)
HOME_STORES = (
    *(".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".pi", ".password-store"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".cargo/credentials.toml"),
    *(".config/gh", ".config/gcloud", ".cache/huggingface/token", ".local/share/keyrings"),
    *(".jupyter", ".local/share/jupyter/runtime", ".mozilla", ".config/google-chrome"),
)
_CREDENTIAL_FILE = re.compile(
    r"""[^.]*\.env(rc)? | \.env\.(?!example|sample|template|dist).* | \.(netrc|pypirc|pgpass|npmrc)
      | \.git-credentials | id_(rsa|dsa|ecdsa|ed25519) | .*\.(p12|pfx|keystore)
      | (credentials|secrets|service[-_]account.*|client_secret.*)\.(json|ya?ml|toml)
      | \.(ssh|aws|gnupg)""",
    re.VERBOSE,
)
_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)((API)?KEY|PASS|AUTH)$", re.IGNORECASE
)
_ASSIGNMENT = re.compile(r"""([\w-]{1,80})["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)|'([^'\n]*)|(\S+))""")
_SHORTENED = re.compile(r"(\w{6,200})\.\.\.(\w{6,200})")  # as pytest shows a long string
_SHORTEST = 8  # hiding a shorter value would garble ordinary output


def is_credential(path: Path) -> bool:
    if path.suffix in (".pem", ".key") and path.is_file() and os.access(path, os.R_OK):
        with path.open("rb") as stream:
            return b"PRIVATE KEY" in stream.read(16384)
    return bool(_CREDENTIAL_FILE.fullmatch(path.name))


def known_secrets(files: Iterable[Path] = ()) -> Iterator[str]:
    """The values that the environment and these credential files give to secret-looking names."""
    pairs = list(os.environ.items())
    for path in files:
        if path.is_file() and os.access(path, os.R_OK):
            found = _ASSIGNMENT.findall(path.read_text("utf-8-sig", "replace"))
            pairs += [(name, "".join(spellings)) for name, *spellings in found]
    return (value for name, value in pairs if is_secret_name(name))


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def redact(text: str, known: Iterable[str] = ()) -> str:
    values = sorted((value for value in known if len(value) >= _SHORTEST), key=len, reverse=True)
    for value in values:
        text = text.replace(value, "[redacted]")

    def hide_parts(found: re.Match[str]) -> str:
        is_part = any(part in value for part in found.groups() for value in values)
        return "[redacted]" if is_part else found[0]

    text = _SHORTENED.sub(hide_parts, text) if values and "..." in text else text
    for pattern in secret_patterns():
        text = pattern.sub("[redacted]", text)
    return text


@cache
def secret_patterns() -> list[re.Pattern[str]]:
    from detect_secrets.plugins import (
        aws,
        github_token,
        gitlab_token,
        npm,
        pypi_token,
        slack,
        stripe,
    )
    from detect_secrets.plugins import sendgrid as grid

    # Only detectors of a fixed shape: those that guess from entropy would eat hashes and names.
    return [
        aws.AWSKeyDetector.denylist[0],
        *github_token.GitHubTokenDetector.denylist,
        *gitlab_token.GitLabTokenDetector.denylist,
        *npm.NpmDetector.denylist,
        *pypi_token.PypiTokenDetector.denylist,
        *grid.SendGridDetector.denylist,
        *slack.SlackDetector.denylist,
        *stripe.StripeDetector.denylist,
        # detect-secrets finds these by their first characters; redaction needs all of them.
        re.compile(r"\bsk-[\w-]{32,}|\bhf_[A-Za-z0-9]{30,}|\bgithub_pat_\w{40,}"),
        re.compile(r"\beyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]*"),
        re.compile(r"(?<=://)[^\s:/@]{1,200}:[^\s/@]{1,200}(?=@)"),
        re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*-----|\Z)", re.DOTALL),
    ]
