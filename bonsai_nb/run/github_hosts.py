"""Which server a GitHub address belongs to, and which of them may see the user's token."""

import os
import re
import shlex
import shutil
from urllib.parse import urlsplit

from bonsai_nb.core import process

PUBLIC_API = "https://api.github.com"
PUBLIC_HOST = "github.com"
_ADDRESS = re.compile(r"(?:(\w+)://(?:[^/@]*@)?([^/]*)/|[^/@]+@([^/:]+):/?)(.*)")
# Git asks only when the server wants a password, and the token is in no command line or file.
_HELPER = '!f() { echo username=x-access-token; echo "password=$BONSAI_GIT_TOKEN"; }; f'


def api() -> str:
    """The server that the token is for."""
    return (os.environ.get("GITHUB_API_URL") or PUBLIC_API).rstrip("/")


def token() -> str:
    return (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()


def hosts() -> set[str]:
    """Those whose repositories `api` serves. Any but an Enterprise server stands for github.com."""
    server = urlsplit(api())
    name = (server.hostname or "").removeprefix("api.")
    is_enterprise = server.path.endswith("/api/v3") or name.endswith(".ghe.com")
    return {name} if is_enterprise else {name, PUBLIC_HOST}


def split(url: str) -> tuple[str, list[str]]:
    """A repository's host, which a local one lacks, and the parts of its path."""
    found = _ADDRESS.fullmatch(url)
    if not found:
        return "", url.split("/")
    host = (found[2] or found[3] or "").lower().partition(":")[0]
    if (found[3] or found[1] == "ssh") and host not in {PUBLIC_HOST, *hosts()}:
        host = _behind_alias(host)
    return re.sub(r"^(www|ssh)\.(?=github\.com$)", "", host), found[4].split("/")


def _behind_alias(name: str) -> str:
    """`ssh -G` reads the user's configuration, and connects to nothing."""
    ssh = shlex.split(os.environ.get("GIT_SSH_COMMAND") or "ssh")
    if not shutil.which(ssh[0]):
        return name
    settings = process.ask([*ssh, "-G", "--", name], 20).text.splitlines()
    named = (line.split()[-1] for line in settings if line.startswith("hostname "))
    return next(named, name)


def git_variables(url: str) -> dict[str, str]:
    """What makes git log in with the token, if this URL is on the token's server."""
    found = re.match(r"(https?://)(?:www\.)?([^/@]+)/", url)
    # Unencrypted only to the very server that is sent the token that way already.
    is_safe = found and (found[1] == "https://" or f"{api()}/".startswith(found[0]))
    if not (found and is_safe and token() and split(url)[0] in hosts()):
        return {}
    variables = {"BONSAI_GIT_TOKEN": token()}
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    # The empty value drops the user's own helpers, which would save the token.
    settings = {"credential.helper": "", f"credential.{found[1]}{found[2]}.helper": _HELPER}
    for number, (key, value) in enumerate(settings.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables | {"GIT_CONFIG_COUNT": str(first + len(settings))}
