"""Recognises a secret that we were never told: by its format, or by the name that it is given.

Whole projects are scanned, so every pattern starts with a literal, which `re` finds quickly.
"""

import re
import string
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple


class Found(NamedTuple):
    start: int
    end: int
    is_sure: bool = True  # else only a name says so, and it may be a test's made-up value


class Named(IntEnum):
    """What a name says of its value."""

    PASSWORD = 1  # any value is secret
    TOKEN = 2  # also a parser's word, so the value needs letters and digits
    KEY = 3  # also a dictionary's word, so the value has to look random


# A prefix, then the rest.
_TOKENS = {
    "sk-": r"[\w-]{32,}|(?:ant|or|proj|lf)-[\w-]{16,}",  # OpenAI, Anthropic, OpenRouter, DeepSeek
    "sk_": r"(?:live|test)_\w{16,}|[0-9a-f]{40,}",  # Stripe, ElevenLabs
    "rk_": r"(?:live|test)_\w{16,}",
    "whsec_": r"[\w+/]{24,}",
    "AIza": r"[\w-]{30,}",  # Google
    "ya29.": r"[\w.-]{20,}",
    "GOCSPX-": r"[\w-]{20,}",
    "1//0": r"[\w-]{24,}",
    "AKIA": r"[0-9A-Z]{16}\b",  # AWS
    "ASIA": r"[0-9A-Z]{16}\b",
    "ABSK": r"[\w+/]{60,}=*",
    "gh": r"[pousr]_\w{36,}",
    "github_pat_": r"\w{40,}",
    "gl": r"(?:pat|dt|rt|ptt|cbt|soat|ft|imt|agent|oas)-[\w.-]{20,}|(?:sa|c)_[\w=+/]{32,}",
    "hf_": r"[A-Za-z0-9]{30,}",
    "gsk_": r"[A-Za-z0-9]{32,}",  # Groq
    "xai-": r"[A-Za-z0-9]{32,}",
    "pplx-": r"[A-Za-z0-9]{32,}",
    "csk-": r"[a-z0-9]{32,}",  # Cerebras
    "nvapi-": r"[\w-]{32,}",
    "r8_": r"[A-Za-z0-9]{32,}",  # Replicate
    "fw_": r"[A-Za-z0-9]{24,}",  # Fireworks
    "tgp_v1_": r"[\w-]{32,}",  # Together
    "tvly-": r"[\w-]{24,}",
    "lsv2_": r"(?:pt|sk)_\w{32,}",  # LangSmith
    "pcsk_": r"\w{32,}",  # Pinecone
    "dapi": r"[0-9a-f]{32}",  # Databricks
    "npm_": r"[A-Za-z0-9]{36,}",
    "pypi-Ag": r"[\w-]{50,}",
    "dckr_pat_": r"[\w-]{20,}",
    "dop_v1_": r"[0-9a-f]{64}",
    "shpat_": r"[0-9a-f]{32}",
    "sbp_": r"[0-9a-f]{40}",
    "sb_secret_": r"[\w-]{20,}",
    "hvs.": r"[\w-]{24,}",  # Vault
    "ATATT3": r"[\w=-]{40,}",  # Atlassian
    "SG.": r"[\w-]{22}\.[\w-]{43}",
    "xox": r"[abeoprs]-\d[\w-]{10,}",  # Slack
    "xapp-": r"\d[\w-]{20,}",
    "AGE-SECRET-KEY-": r"1[0-9A-Z]{50,}",
    "eyJ": r"[\w-]{8,}+\.eyJ[\w-]++\.[\w-]*",  # a JSON web token
}
_FORMATS = [
    re.compile(rf"{start}(?<!(?<!\\)[A-Za-z0-9]{start})(?:{rest})")
    for prefix, rest in _TOKENS.items()
    for start in [re.escape(prefix)]
]
_QUOTE = r"""\\?["']"""
_PAIR = rf"""\s*{_QUOTE}[^"'\n]{{1,80}}["'],\s*(?:password=)?{_QUOTE}([^"'\\\s]{{4,200}})"""
# In each, the group is the secret. They are matched on lower case.
_PASSWORD_PLACES = [
    re.compile(pattern)
    for pattern in (
        r"""://(?=[^\s@]{1,400}+@)[^\s:/?#"'`]{0,200}+:(?!\d+[/?#])([^\s"'`/]{1,200}|[^\s"'`@]{1,200})@[\w\[{$]""",
        r"""curl [^\n]{0,300}?(?<=\s)(?:-u|--user)[ =]?["']?[^\s:]{1,80}:([^\s"']{4,200})""",
        r"""mysql\w* [^\n]{0,200}?(?<=\s)-p["']?([^\s"']{4,200})""",
        r"""identified (?:with \w+ )?by \\?'([^'\\\n]{4,200})""",
        r"""sshpass -p ?["']?([^\s"']{4,200})""",
        r"""redis-cli [^\n]{0,200}?(?<=\s)-a ["']?([^\s"']{4,200})""",
        r"""/([^\s"'/@:]{6,200}+)@[\w.-]+:1521\b""",  # Oracle's user/password@host
        rf"auth ?=? ?[(\[]{_PAIR}",
        rf"credentials? ?= ?[(\[]{_PAIR}",
        rf", ?(?:password|passwd|pwd?) = \(?{_PAIR}",
        rf"login\({_PAIR}",
        rf"""login\([\w.]{{1,40}},\s*{_QUOTE}([^"'\\\s]{{4,200}})""",
        rf"""ftp(?:_tls)?\({_QUOTE}[^"'\n]{{1,80}}["'],{_PAIR}""",
        rf"""sequelize\({_QUOTE}[^"'\n]{{1,80}}["'],{_PAIR}""",
        rf"""user(?:name)?: [^\n]{{1,80}},\s*pass: {_QUOTE}([^"'\\\s]{{4,200}})""",
        r""":([^\s"'/@:]{4,200}+)@(?:tcp|unix)\(""",  # Go's user:password@tcp(host)
    )
]
_TOKEN_PLACES = [
    re.compile(pattern)
    for pattern in (
        r"://([\w-]{12,200}+):?@\w",
        r"bearer ([\w.~+/=-]{8,})",
        rf"""login\({_QUOTE}([\w-]{{16,200}})""",
        rf"""client\({_QUOTE}([\w-]{{14,200}})["'\\]""",
        rf"""api\({_QUOTE}([\w-]{{14,200}})["'\\]""",
        rf"""bot\({_QUOTE}([\w:-]{{14,200}})["'\\]""",
        r"password is:? [\"'`]?([\w!@#$%+/=-]{8,200})",
        rf"""jwt\.(?:sign|verify|encode|decode)\([^\n]{{1,200}}?, ?{_QUOTE}([^"'\\\s]{{8,200}})""",
        r"hooks\.slack\.com/\w+/([\w/]{20,})",
        r"/api/webhooks/\d+/([\w-]{20,})",
        r"telegram\.org/bot(\d+:[\w-]{20,})",
        r"sig(?:nature)?=(?<![\s(,]sig=)([\w%+/=-]{20,})",
    )
]
_AUTHORIZATION = re.compile(
    r"""authorization\\?["']?\]?[ \t]*[:=,][ \t]*b?\\?["']?([a-z-]{3,12} )?([\w.~+/=:-]{8,}+)(?![(\[])"""
)
_COOKIES = re.compile(r"""cookie\\?["']?\]?[ \t]*[:=,][ \t]*b?\\?["']?([\w.-]+=[^\n"']+)""")
_COOKIE = re.compile(r"=([^\s;\\]{12,})")
_PRIVATE_KEY = re.compile(
    r"""PRIVATE\ KEY(?:\ BLOCK)?-----
    (?:(?:[\s"'`+,>|]|\\[nr"]|(?<=\n)E\ |[\w-]+:\ [\w ,.-]+)++[A-Za-z0-9+/=]{20,}+)++
    (?:(?:[\s"'`+,>|]|\\[nr"]|(?<=\n)E\ )++[A-Za-z0-9+/=]++(?=[\s\S]{0,40}-----END))*""",
    re.VERBOSE,
)
_KEY_LINE = re.compile(r"\\[nr]|([A-Za-z0-9+/=]{4,})")

# From a telling word in a name to where the name's value starts.
_ASSIGNED = r"""[\w-]{0,40}+ (?P<closed>\\?["']\]?)? (?P<sign>
      :[ ]?[\w.\[\]|&' ]{1,30}[ ]=[ ] | [ \t]*+(?:[=!]==?|=>|:=|<-|\|\|=|\?\?=|=|:)[ \t]*+
    | (?<=["']),\s*+(?:default=)? | \)?[ ](?:or|\|\||\?\?)[ ] | [ ]value= | > | \((?=["']) | [ \t]++)
    (?:secret\w*\( | (?:os\.)?(?:getenv|environ\.get)\(["']\w+["'],[ ]? | \(\s*\n\s*)?"""
_WORDS = ("pass", "pw", "secret", "token", "key", "auth", "credential", "_pat")
_ASSIGNMENTS = [re.compile(word + _ASSIGNED, re.VERBOSE) for word in _WORDS]
_NAME_LETTERS = string.ascii_letters + string.digits + "_-."
_QUOTED = re.compile(
    r"""[bruf]?(?:\\"([^"\n]{1,4000}?)\\"|"{3}([^"\n]+)"{3}|"((?:[^"\\\n]|\\.){1,4000}+)"
                |'((?:[^'\\\n]|\\.){1,4000}+)'|`([^`\n]{1,4000}+)`)""",
    re.VERBOSE,
)
_BARE = re.compile(r"""[^\s"'`;&,<>()\[\]{}\\]{1,4000}+(?![(\[{])""")
_SEVERAL = re.compile(r"""[\[{(]\s*["'][^\[\]{}()]{1,2000}+""")
_ITEM = re.compile(r"""["']([^"'\n]*+)["'](:)?""")
_BLOCK = re.compile(r"[>|][+-]?\r?\n[ \t]+")  # in YAML, the value is on the next line
_BRACED = re.compile(r"\{([^{}\n]{4,200})\}")  # as ODBC quotes a value
_TO_THE_END = re.compile(r"""[^\s"'`\\]{1,4000}+(?=[ \t]*+(?:\r?\n|$|#))""")
_TYPE = re.compile(r"(?=\w*[a-z]{5})[A-Z]\w*([,)]| [=|])")  # in a signature
_EXPRESSION = re.compile(r"[(\[]|^[*\d.+-]+$|^0[xb][\da-fA-F]{1,16}$|^([a-z_]+\d*\.)+[A-Za-z_]\w*$")

_NAME_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PASSWORD_NAME = re.compile(
    r"""(pass(word|wd|phrase|code)|secrets?|(^|_)pwd?|_pass|^(db|pg|ssh|smtp)(pass|pwd?)
    |(api|access|secret|private|account|auth|master|signing|encryption|subscription|licen[cs]e)_?key
    |(api|access|auth|refresh|bearer|bot|session|private|security)_?token)$""",
    re.VERBOSE,
)
_TOKEN_NAME = re.compile(r"(token|credentials?|(^|_)auth|_pat|^pass)$")
_KEY_NAME = re.compile(r"(^|_)keys?$")
_OPEN_KEY = re.compile(r"(public|pub|cache|sort|primary|foreign|partition|idempotency|hash|s)_key$")
_QUALIFIER = re.compile(r"(_(prod(uction)?|dev|staging|live|old|new|value|str|b|base|hex|v))+$")
_ABOUT_A_SECRET = re.compile(
    r"_(url|uri|file|path|dir|name|type|id|header|endpoint|user(name)?|env|var|sock|helper|backend"
    r"|store|provider|method|mode|expiry|ttl|timeout|limit|length|prefix|field|arn|region)$"
)
_MESSAGE_NAME = re.compile(
    r"(^|_)(err(or)?|msg|message|label|prompt|hint|help|invalid|wrong|bad|weak|missing|forgot)_"
)
_MESSAGE = re.compile(
    r"""(?ix) \b(pass(word|phrase|code)s?|(api|secret|access)\ (key|token)|must|should|cannot|please
    |required|invalid|incorrect|wrong|missing|enter|expired|failed|characters|too\ (short|long|weak)
    |not\ (set|found|valid|match))\b | :\ ?$ | %[sd]"""
)
_DEFAULT_WORDS = re.compile(
    r"""(?ix) (pass(word|wd)?|secret|token|(api)?key|test(ing)?|admin|root|guest|user|change_?(me|it)
    |postgres(ql)?|mysql|redis|mongo(db)?|minioadmin|airflow|default|dummy|fake|foo|bar|required|optional
    |none|null|nil|undefined|true|false|empty|unset|unused|string|hidden|masked|redacted|todo|ollama
    |not.?(set|needed|required)|missing|invalid|include|same-origin|placeholder|lm-studio
    |develop(ment)?|production|example|localhost)[0-4]{0,4}"""
)
_STAND_IN = re.compile(
    r"""(?x) \[redacted | \$\{ | \{[\w.\[\]'"()!:\ {}|-]*\} | ^\$[A-Z_(][A-Z_\d]*$ | ^\$\( | ^%(s|r|s:%s|\(\w+\)s|\w+%)$
    | ^<.*>$ | ^[\W_]*$ | \*{3} | [xX]{6} | ^(?i:your|insert|enter|replace)[\W_] | [\W_](?i:here)$
    | ^\S{0,8}(\.\.\.|…)$"""
)
_PLACE = re.compile(
    r"^(\w+://|~?/[\w.-]+/[a-z._]|\.\.?/|[A-Z]:\\)|\.(json|pem|txt|ya?ml|key|html|py)$|^\w+(\.[a-z_]+){2,}[.:]\w+$"
)
_TECHNICAL = re.compile(  # words with digits in them
    r"""(?i: base(32|64) | b64 | sha\d+ | md5 | utf-?\d+ | oauth\d | u?int\d+ | float\d+ | x509
           | (ed|x)(25519|448)) | (?<![A-Za-z0-9])[a-z]+2[a-z]{3,}(?![A-Za-z0-9])""",
    re.VERBOSE,
)
_IDENTIFIER = re.compile(  # words, each of which may end in a small number
    r"""(?: (?:[A-Z]?[a-z]{2,}+ | [A-Z]{2,}+(?![a-z]) | [a-z](?![A-Za-z\d])) (?:\d{1,2}(?![A-Za-z\d]))?
          | [_.:/-]\d{0,2}(?!\d))++""",
    re.VERBOSE,
)


def recognise(text: str) -> Iterator[Found]:
    """They come in no order, and may overlap."""
    for pattern in _FORMATS:
        for found in pattern.finditer(text):
            is_words = bool(re.fullmatch(r"([a-z]{1,15}[_.-]+){3,}[a-z]{0,15}", found[0]))
            if not is_words and not is_stand_in(found[0]):
                yield Found(*found.span(), is_sure=not re.search("EXAMPLE|0{12}", found[0]))
    for key in _PRIVATE_KEY.finditer(text):
        lines = _KEY_LINE.finditer(text, text.index("-----", key.start()), key.end())
        yield from (Found(*line.span()) for line in lines if line[1])

    lower = text.encode("ascii", "replace").lower().decode()  # unlike lower(), keeps the length
    for pattern in _PASSWORD_PLACES:
        for found in pattern.finditer(lower):
            value = text[found.start(1) : found.end(1)]
            if not is_stand_in(value):
                yield Found(*found.span(1), is_sure=False)
    spans = [found.span(1) for pattern in _TOKEN_PLACES for found in pattern.finditer(lower)]
    for found in _AUTHORIZATION.finditer(lower):
        # After a scheme it is no code, so it may be made of words.
        value, has_scheme = text[found.start(2) : found.end(2)], bool(found[1])
        if (
            has_scheme
            and re.fullmatch(r"(?=.*\d).{10,}|[^\W_]{16,}", value)
            and not is_stand_in(value)
        ):
            yield Found(*found.span(2), is_sure=False)
        else:
            spans.append(found.span(2))
    for header in _COOKIES.finditer(lower):
        spans += [cookie.span(1) for cookie in _COOKIE.finditer(lower, *header.span(1))]
    for start, end in spans:
        if _suits(text[start:end], Named.TOKEN):
            yield Found(start, end, is_sure=False)
    for pattern in _ASSIGNMENTS:
        for found in pattern.finditer(lower):
            yield from (Found(*span, is_sure=False) for span in _assigned(text, found))


class _Assignment(NamedTuple):
    before: str  # the text that leads up to the name
    name: str
    sign: str  # what stands between the name and the value
    kind: Named

    @property
    def is_option(self) -> bool:
        return self.name.startswith("--") or self.before.endswith(("%env ", "%set_env ", "ENV "))


def _assigned(text: str, found: re.Match[str]) -> list[tuple[int, int]]:
    """Where the values are, if this is a secret's name and secrets follow."""
    before = text[max(found.start() - 100, 0) : found.start()].rstrip(_NAME_LETTERS)
    name_start = max(found.start() - 100, 0) + len(before)
    name = text[name_start : found.start("closed" if found["closed"] else "sign")]
    if several := _SEVERAL.match(text, found.end()):
        kind = _kind_of(name[:-1] if name[-1] in "sS" else name)
        # A list under such a name may as well hold the names of fields.
        kind = kind and max(kind, Named.TOKEN)
        items = (item.span(1) for item in _ITEM.finditer(text, *several.span()) if not item[2])
        return [span for span in items if kind and _suits(text[slice(*span)], kind)]
    if not (kind := _kind_of(name)):
        return []
    if kind is Named.KEY and before.endswith(("?", "&", "login(")):
        kind = Named.TOKEN
    assignment = _Assignment(before, name, found["sign"], kind)
    if quoted := _QUOTED.match(text, found.end()):
        start, end = quoted.span(quoted.lastindex or 0)
        return [(start, end)] if _is_quoted_secret(text[start:end], assignment) else []
    block = _BLOCK.match(text, found.end())
    span = _bare_secret(text, block.end() if block else found.end(), assignment)
    return [span] if span else []


def _is_quoted_secret(value: str, to: _Assignment) -> bool:
    sign, kind = to.sign.strip(), to.kind
    in_call = to.before.rstrip("\\\"'").endswith("(")  # as in getenv or setdefault
    is_setter = bool(re.search(r"(?i)(option|\.set|header)\(\W{1,2}$", to.before))
    is_setting = is_setter or (in_call and (to.name.isupper() or bool(re.search(r"\d{2}", value))))
    if sign in ("", "(") and not to.is_option:  # SQL's PASSWORD 'x', but also prose
        kind = max(kind, Named.TOKEN)
    is_odd = looks_random(value) and value.count("_") < 3
    if sign.startswith(",") and not (to.is_option or is_setting or is_odd):
        return False  # a list of names
    if " " in value and (kind is not Named.PASSWORD or _is_message(value, to)):
        return False
    is_own_name = _words(value) in _words(to.name) and not re.search(r"\d", value)
    return _suits(value, kind) and not is_own_name


def _is_message(value: str, to: _Assignment) -> bool:
    """Whether words under a password's name speak of it, rather than being a passphrase."""
    if to.sign.strip() == "=" and value.islower():
        return False
    if _MESSAGE_NAME.search(_words(to.name)) or _MESSAGE.search(value):
        return True
    # Under a key, plain prose is mostly a label or a translation.
    is_prose = value[1:].islower() and not re.search(r"\d", value)
    return is_prose and not to.sign.strip().endswith("=")


def _bare_secret(text: str, start: int, to: _Assignment) -> tuple[int, int] | None:
    """With no quotes it may be code, as in `password=password`, unless its setting says not."""
    sign, before = to.sign.strip(), to.before
    starts_line = bool(re.search(r"(^|\n)[ \t]*(- |export |%env |ENV )?\Z", before))
    in_string = to.sign == "=" and bool(re.search(r"([;?&]|\w=[^\s,]+ )\Z", before))
    is_variable = to.sign == "=" and to.name.isupper() and not before.rstrip().endswith(("(", ","))
    in_element = sign == ">" and before.endswith("<") and "</" in text[start : start + 300]

    found = None
    if in_string and before.endswith(";"):
        found = _BRACED.match(text, start)
    elif starts_line and (is_variable or sign == ":"):
        found = _TO_THE_END.match(text, start)
    if not (found := found or _BARE.match(text, start)):
        return None
    start, end = found.span(found.lastindex or 0)
    value = text[start:end].rstrip(".:,;")

    is_type = sign == ":" and bool(_TYPE.match(text, start))
    if to.is_option or in_string or is_variable or in_element:
        is_secret = not (_IDENTIFIER.fullmatch(value) and (named(value) or value.isupper()))
    elif sign not in ("", ":", "=") or _EXPRESSION.search(value) or is_type:
        is_secret = False
    else:
        # A variable may be called `user2`, but a value in YAML or a log is no variable.
        numbered = r"[^\W\d_]{4,}[\d!@#$%]+" if sign == ":" else r"[^\W\d_]{3,}\d{3,}\W?"
        is_secret = looks_random(value) or bool(re.fullmatch(numbered, _TECHNICAL.sub("", value)))
    return (start, start + len(value)) if is_secret and _suits(value, to.kind) else None


def _suits(value: str, kind: Named) -> bool:
    if is_stand_in(value) or _PLACE.search(value):
        return False
    if kind is Named.PASSWORD:
        return len(value) >= 5 and not (value.isupper() and "_" in value and named(value))
    if kind is Named.TOKEN:
        is_mixed = bool(re.search(r"[A-Za-z]", value) and re.search(r"\d", value))
        is_odd = is_mixed and not _IDENTIFIER.fullmatch(_TECHNICAL.sub("_", value))
        is_plain = bool(re.fullmatch(r"[\w.~+/=:%!@#$-]+", value))
        return len(value) >= 8 and is_plain and (is_odd or looks_random(value))
    return len(value) >= 12 and looks_random(value) and bool(re.fullmatch(r"[\w+/=-]+", value))


def _words(name: str) -> str:
    return "_".join(_NAME_WORDS.findall(name)).lower()


def named(name: str) -> Named | None:
    """By its last word: `db_password` holds a secret, and `password_label` does not."""
    words = _QUALIFIER.sub("", _words(name))
    if _PASSWORD_NAME.search(words):
        return Named.PASSWORD
    if _TOKEN_NAME.search(words):
        return Named.TOKEN
    return Named.KEY if _KEY_NAME.search(words) and not _OPEN_KEY.search(words) else None


def is_secret_name(name: str) -> bool:
    """For a variable, an option or a header, where such a word seldom has another meaning."""
    words = _words(name)
    if name == "PWD" or _ABOUT_A_SECRET.search(words):
        return False
    anywhere = r"(^|_)(token|secret|passw(or)?d|api_?key|authorization|cookie)(_|$)"
    return bool(named(name) or re.search(anywhere, words))


def _kind_of(name: str) -> Named | None:
    """With the telling word further in front, as in `PASSWORD_FOR_DB`, the value has to say more."""
    last = name.rpartition(".")[2]
    kinds = filter(None, [named(last), named(name) if last == "key" else None])
    return min(kinds, default=Named.KEY if is_secret_name(last) else None)


def is_likely(name: str, value: str) -> bool:
    """For a variable of a program, where `key` and `token` mostly mean something else."""
    kind = _kind_of(name)
    is_constant = kind is Named.TOKEN and name.isupper()
    return bool(kind and _suits(value, Named.PASSWORD if is_constant else kind))


def is_stand_in(value: str) -> bool:
    """A template, a mask or a well-known default."""
    return bool(_DEFAULT_WORDS.fullmatch(value) or _STAND_IN.search(value))


def is_default(value: str) -> bool:
    return bool(_DEFAULT_WORDS.fullmatch(value) or re.fullmatch(r"\$\{.*\}|\[redacted.*", value))


def is_place(value: str) -> bool:
    return bool(_PLACE.search(value))


def looks_random(value: str) -> bool:
    """Whether letters and digits, or the two cases, alternate as they do in no word."""
    value = _TECHNICAL.sub("_", value) if len(value) < 32 else value
    for part in re.findall(r"[A-Za-z0-9]{6,}", value):
        if re.search(r"\d[A-Za-z]{2}|[A-Za-z]\d+[A-Za-z]|\d[A-Za-z]\d", part):
            return True
        if len(part) >= 12 and len(_NAME_WORDS.findall(part)) * 3 > len(part):
            return True
    return False
