"""What counts as a secret, in which forms, and what is left alone. Every value here is made up."""

import base64
import json
import pickle
import textwrap
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonsai_nb.core.config import load_settings
from bonsai_nb.core.secrets import Secrets
from bonsai_nb.core.snapshot import File
from support.samples import write

VALUE = "Vq7mZk2pLx9w"
LONG = "Qz7Lm2Xv9Rk4" * 4
PLACES = r"""
redis://:@@@cache.internal:6379/0
postgresql+psycopg2://app:@@@db/app
mongodb+srv://me@corp.com:@@@cluster0.mongodb.net/?retryWrites=true
https://x-access-token:@@@github.com/a/b.git
jdbc:mysql://db/app?user=me&password=@@&ssl=true
https://maps.internal/v1?api_key=@@
GET /add?token=@@ -> 500
https://a.blob.core.windows.net/c?sv=2024&sig=@@@@
https://@@@@@o1.ingest.sentry.io/5
host=db user=app password=@@ sslmode=require
Server=db;User Id=sa;Password=@@;Encrypt=true
DRIVER={ODBC Driver 18};UID=me;PWD={@@};
AccountName=acme;AccountKey=@@==;EndpointSuffix=core.windows.net
Authorization: Bearer @@
Authorization: Basic @@==
> authorization: token @@
{'Authorization': 'Bearer @@', 'Accept': '*/*'}
headers["Authorization"] = "@@"
X-Api-Key: @@
Ocp-Apim-Subscription-Key: @@
Cookie: theme=dark; sessionid=@@
[(b'x-goog-api-key', b'@@')]
password = "@@"
db_password: str = '@@'
const apiKey = `@@`;
clientSecret: "@@",
:password => '@@'
token := "@@"
os.environ["DB_PASSWORD"] = "@@"
os.environ.setdefault("API_TOKEN", "@@")
os.getenv("DB_PASSWORD", "@@")
password = os.environ.get("DB", "@@")
process.env.DB_PASSWORD || '@@'
connect(host="db", passwd="@@")
if password == "@@":
SECRET_KEY = b'@@'
key = SecretStr("@@@@")
config.setPassword("@@")
requests.get(url, auth=("me", "@@"))
HTTPBasicAuth('me', '@@')
smtp.login("me@corp.com", "@@")
    "    \"password = \\\"@@\\\"\\n\","
{"refresh_token": "@@"}
%env API_TOKEN=@@
%env API_TOKEN @@
export MYSQL_PWD=@@
PGPASSWORD=@@ psql
  password: @@
aws_secret_access_key = @@
//registry.npmjs.org/:_authToken=@@
API_KEYS = ["other", "@@"]
PASSWORDS = {"ann": "@@"}
weather = WeatherClient("@@@@")
# the admin password is @@
machine api.internal login me password @@
<password>@@</password>
<add key="ApiKey" value="@@"/>
tool --password @@ --verbose
['tool', '--api-key', '@@']
curl -s -u me:@@ https://api.internal
mysql -u root -p@@ shop
CREATE USER me WITH PASSWORD '@@';
CREATE USER me IDENTIFIED BY '@@';
Settings(debug=False, smtp_pass='@@')
https://api.internal/data?key=@@
wandb.login(key="@@")
scott/@@@db.internal:1521/orcl
sshpass -p @@ ssh host
redis-cli -h cache -a @@ ping
user, password = "me", "@@"
credentials = ("me", "@@")
let password: &str = "@@";
PASSWORD_FOR_DB = "@@"
GITHUB_PAT = f"@@"
spark.conf.set("fs.s3a.secret.key", "@@")
https://hooks.slack.com/services/T01/B01/@@@@
process.env.API_KEY ||= "@@"
smtp.login(user, "@@")
huggingface_hub.login("@@@@")
ftp = FTP("host", "me", "@@")
new Sequelize('shop', 'me', '@@', {})
jwt.sign(payload, '@@')
shop_user:@@@tcp(db:3306)/shop
""".replace(r"\\\"", r"\"")
ORDINARY = r"""
def login(user, password=None, token: str = "", key=len):
connect(user=user, password=password, token=self.token2, api_key=settings.API_KEY)
password = getpass("Password: ")
password = os.environ["DB_PASSWORD"]
password = request.form.get("password", "")
fields = ["password", "password2", "address1"]
{"password": "This field is required.", "token": "NAME"}
PASSWORD_ERROR = "Your password is too short"
INVALID_PASSWORD = "That was not it, try again"
NEW_PASSWORD = "Choose a new password"
{"password": "Mot de passe", "new_password": "Must have 8 characters"}
ACCESS_TOKEN = "access_token"
SORT_KEYS = ["created_at", "user_id2"]
tokens = ["identifier", "left_bracket"]
client = StorageClient("analytics-reports")
PASSWORD_FIELD = "user_password"
API_KEY = "your-api-key-here"
api_key = "sk-..."
url = f"postgres://{user}:{password}@{host}/db"
DATABASE_URL=postgres://postgres:postgres@localhost/test
PASSWORD=${DB_PASSWORD}
headers = {"Authorization": f"Bearer {token}"}
Authorization: Bearer <token>
http://localhost:8080/users/@me
https://unpkg.com:443/@scope/pkg@1.2.3
git@github.com:a/b.git
eos_token = "<|endoftext|>"
token = tokens[i2]
token = b64encoded
token: Base64Token
def load(key: PKCS12PrivateKeyTypes, private_key: rsa.RSA2048Key):
sorted(rows, key=row2key)
cache_key = "5d41402abc4b2a76b9719d911017c592"
KeyError: 'customer_id_2024'
SyntaxError: Unexpected token 'export'
max_tokens=100000
3 passed, 1 failed in 0.52s
pass 1234567
password: required
Invalid password for user admin
commit 9fceb02d0ae598e95dc970b74767f19372d61af8
class="sk-toggleable-label-arrow-container-wrapper"
task-9fceb02d0ae598e95dc970b74767f19372d61af8
secret_name = "prod/db/main"
token_url = "https://login.internal/oauth2/v2"
private_key = "~/.ssh/id_ed25519"
fetch(url, {credentials: "same-origin"})
if text.startswith("-----BEGIN PRIVATE KEY-----"): return parse(text)
author = "Ada99Lovelace"
"""


@pytest.mark.parametrize("line", PLACES.strip().splitlines())
def test_a_secret_is_known_by_where_it_stands(line):
    hidden = Secrets().redact(line.replace("@@", VALUE))
    assert VALUE[:6] not in hidden and VALUE[-6:] not in hidden
    assert hidden[:4] == line[:4] and Secrets().redact(hidden) == hidden


@pytest.mark.parametrize("line", ORDINARY.strip().splitlines())
def test_ordinary_text_is_left_alone(line):
    assert Secrets().redact(line) == line


@pytest.mark.parametrize(
    "line",
    [
        "password = '{}'|swordfish",
        "PASSWORD = '{}'|correct horse battery",
        "SMTP_PASSWORD = '{}'|Blue Horse 42 Staple",
        "passphrase: str = '{}'|My dog is called Rex!",
        "connect('password': '{}')|Blue Horse Staple",
        "os.getenv('SMTP_PASSWORD', '{}')|Blue Horse 42",
        "password: {}|hunter2",
        "DB_PASSWORD={}|p&ss;w(rd)!",
        "host=db password={}|swordfish",
        "amqp://me:{}@mq/|p@ss:w0rd",
        "amqp://me:{}@mq/|a/b+c9Zq",
        "SECRET_KEY = '{}'|django-insecure-$k%7(a!z#&*",
        "password = '{}'|contraseña9",
        "auth: {{ user: 'me', pass: '{}' }}|sunflower",
        "reader.option('password', '{}')|sunflower",
        "Authorization: Bearer {}|hunter2hunter",
    ],
)
def test_a_password_need_not_look_random(line):
    form, value = line.split("|")
    assert Secrets().redact(form.format(value)) == form.format("[redacted]")


@pytest.mark.parametrize(
    "prefix",
    [
        "sk-",
        "sk-proj-",
        "sk-ant-api03-",
        "sk-or-v1-",
        "AIza",
        "gsk_",
        "xai-",
        "pplx-",
        "hf_",
        "r8_",
        "nvapi-",
        "tvly-",
        "ghp_",
        "github_pat_",
        "glpat-",
        "npm_",
        "sk_live_",
        "xoxb-1",
        "ya29.",
    ],
)
def test_a_providers_key_is_known_anywhere(prefix):
    assert Secrets().redact(f"using {prefix}{LONG}.\n").startswith("using [redacted]")
    assert LONG[:8] not in Secrets().redact(json.dumps(f"a\n{prefix}{LONG}"))


@pytest.mark.parametrize("spell", [str, repr, json.dumps, lambda key: textwrap.indent(key, "E   ")])
def test_a_private_key_is_hidden_and_what_follows_is_not(spell):
    key = (
        f"-----BEGIN RSA PRIVATE KEY-----\n{LONG}\n{LONG}\nAb3dEf==\n-----END RSA PRIVATE KEY-----"
    )
    hidden = Secrets().redact(f"{spell(key)}\nValueError: bad key")
    assert LONG[:8] not in hidden and "Ab3d" not in hidden and hidden.endswith("Error: bad key")


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed", "assert '1b9d6bcd-bbf...-ab8dfbbd4bed' == 'a'"),
        ("1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed", "'1b9d6[27 chars]4bed' != 'a'"),
        ("1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed", "0    1b9d6b…"),
        ("1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed", "using 1b9d6bcd as the key"),
        ("1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed", "Incorrect key: 1b9d********4bed"),
        ("correct-horse-battery-staple", "assert 'correct-hors...attery-staple' == ''"),
        ("Zk2p'Lx\"9w\\é", repr("Zk2p'Lx\"9w\\é")),
        ("Zk2p/Lx 9w@é", json.dumps("Zk2p/Lx 9w@é") + quote("Zk2p/Lx 9w@é", safe="")),
        (LONG, f"{LONG[:30]}\n{LONG[30:]}"),
        ("hunter2", "tried hunter2."),
        ("sunflower2sunday", "it starts with sunflower2s"),
    ],
)
def test_a_known_value_is_hidden_in_its_other_forms(value, shown):
    hidden = Secrets().with_values([value]).redact(shown)
    assert not [value[i : i + 4] for i in range(len(value) - 3) if value[i : i + 4] in hidden]


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_known_value_is_hidden_in_base64(user):
    encoded = base64.b64encode(f"{user}:{VALUE}".encode()).decode()
    assert len(Secrets().with_values([VALUE]).redact(encoded).replace("[redacted]", "")) <= 10


@pytest.mark.parametrize(
    ("path", "text"),
    [("users.csv", "user;password\nann;@@\n"), ("local.yml", "db:\n  password: >\n    @@\n")],
)
def test_a_value_in_a_file_is_known_when_it_is_printed(path, text):
    secrets = Secrets().with_files({path: File(text.replace("@@", VALUE).encode())})
    assert secrets.redact(f"ann {VALUE}") == "ann [redacted]"


def test_the_words_of_a_known_value_stay_words():
    secrets = Secrets().with_values(["production-loading-key-7x", "postgres", "hunter2", "true"])
    text = "production... loading... postgres is true for hunter22"
    assert secrets.redact(text) == text


def test_a_programs_variables_count_by_name_and_value():
    ordinary = {"key": "customer_id", "token": "running", "secret_word": "elephant"}
    secrets = Secrets().with_variables(ordinary | {"pw": "typed at a prompt", "token2": VALUE})
    assert secrets.values == {"typed at a prompt", VALUE}


def test_values_come_from_all_that_a_run_can_see(monkeypatch, tmp_path):
    hidden = {
        "MYSQL_PWD": "from the shell",
        "REDIS_URL": "redis://:inside7a9url@cache",
        "GITLAB_TOKEN_CI": "a-token-with-a-suffix",
    }
    shown = {
        "TOKENIZERS_PARALLELISM": "disabled",
        "MAX_TOKEN": "1000000",
        "GOOGLE_APPLICATION_CREDENTIALS": "/etc/app/account.json",
        "TOKEN_URL": "https://login.internal/",
        "POSTGRES_USER": "webshop",
        "POSTGRES_PASSWORD": "webshop",
    }
    for name, value in (hidden | shown).items():
        monkeypatch.setenv(name, value)
    stores = {
        ".env": f"\ufeffexport A_SECRET='with space' # why\r\nB_KEY=bare-value # why\r\nSTRIPE={LONG}\r\nHOST=db.internal",
        ".netrc": "machine a login me\n  password netrcword",
        ".pgpass": "db:5432:*:me:pgpassword9",
    }
    files = {
        "local.py": File(b"DB = {'password': 'typed-in-the-code'}"),
        "app.ini": File(b"[db]\npassword = sunflower7\n"),
        "token.txt": File(b"alone-in-a-file\n"),
    }
    settings = load_settings({"api_key": "our-own-model-key"})
    secrets = Secrets.of(settings, [write(tmp_path, stores) / name for name in stores], files)
    secrets = pickle.loads(pickle.dumps(secrets))
    values = ["from the shell", "inside7a9url", "a-token-with-a-suffix", "with space", "bare-value"]
    values += [
        LONG,
        "netrcword",
        "pgpassword9",
        "sunflower7",
        "typed-in-the-code",
        "alone-in-a-file",
    ]
    assert {secrets.redact(value) for value in [*values, "our-own-model-key"]} == {"[redacted]"}
    ordinary = " ".join([*shown.values(), "db.internal"])
    assert secrets.redact(ordinary) == ordinary and "netrcword" not in repr(secrets)


@given(st.lists(st.sampled_from([*PLACES.split(), *"\n \"'\\İ\ud800", "...", VALUE])).map("".join))
def test_what_is_found_is_in_order_and_covers_a_known_value(text):
    secrets = Secrets().with_values([VALUE])
    edges = [edge for found in secrets.find(text) for edge in found[:2]]
    assert edges == sorted(set(edges)) and VALUE not in secrets.redact(text)
