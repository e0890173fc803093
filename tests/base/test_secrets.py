import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.base.secrets import (
    MASKS,
    SUSPECT_LINE,
    Secrets,
    find,
    find_in_file,
    hinted_at,
    is_secret_file,
    is_secret_variable,
    masked,
    masked_input,
    stand_in,
)

KEY = "q8w7e6r5t4y3u2i1"


def starred(text):
    return MASKS.sub("*", text)


def test_which_files_are_secret():
    secret = (
        ".env a/.env.local prod.env id_rsa a/b.pem config/secrets.yaml .aws/config .npmrc credentials.json"
        " .env_local secrets.txt .SSH/config kubeconfig client_secret_1.json .docker/config.json"
    )
    plain = ".env.example id_rsa.pub secrets.py src/credentials.ts environment.yml keys.json docs/secrets.md"
    assert [path for path in secret.split() + plain.split() if is_secret_file(path)] == secret.split()


@pytest.mark.parametrize(
    "line",
    [
        'API_KEY: str = "@"',
        "API_KEY: Final[str | None] = '@'",
        'const apiKey string = "@"',
        'static TOKEN: &str = "@";',
        '  "aws_appsync_apiKey": "@",',
        "os.environ['STRIPE_KEY'] = '@'",
        "define('DB_PASSWORD', '@');",
        ":secret => '@'",
        "password: @",
        "export SHOP_TOKEN=@",
        "//registry.example/:_authToken=@",
        'command = "API_TOKEN=@ pytest"',
        r'{"source": "API_KEY = \"@\""}',
        "index-url = https://ann:@@packages.example/simple",
        "git+https://@@code.example/shop.git",
        "https://shop.example/orders?access_token=@&page=2",
        "Authorization: Bearer @",
        "const apiKey = process.env.API_KEY || '@'",
        'token = os.getenv("SHOP") or "@"',
        'token = "@" or ""',
        'SIGNINGKEY = "@"',
        "apitoken2: @",
    ],
)
def test_a_key_is_found_however_it_is_assigned(line):
    text = line.replace("@", KEY, 1)
    assert starred(masked(text)) == line.replace("@", "*", 1)
    assert re.search(SUSPECT_LINE, text)


@pytest.mark.parametrize("key", [f"sk-ant-{KEY}", f"ghp_{KEY * 2}", "AKIA" + "ABCD" * 4, f"eyJa.eyJb.{KEY}"])
def test_a_providers_key_needs_no_name(key):
    assert find(f"connect('{key}')") == {key}


def test_every_line_of_a_private_key_is_masked():
    pem = "-----BEGIN RSA PRIVATE KEY-----\n{0}\n{0}==\n-----END RSA PRIVATE KEY-----\n".format("MIIabc" * 9)
    assert "MII" not in masked(pem) + masked(json.dumps(pem))


@pytest.mark.parametrize(
    "line",
    [
        'login("bob", password="correcthorse")',
        "token = sha256_digest",
        "api_key = settings.load_key_2024(1)",
        'TOKEN_URL = "https://login.example/oauth2/v1/token"',
        'cache_key = "user:profile:v2:12345"',
        'STATE_KEY = "user_profile_v2"',
        'DATABASE = "postgres://postgres:postgres@localhost/shop"',
        '{"key": "PROJ-12345678"}',
        'SECRET = "${SECRET_2024_1}"',
        "npm_config_update_notifier=false",
        'tokenizer = "gpt2-large-2019"',
        "MAX_TOKENS = 4096",
    ],
)
def test_ordinary_source_stays_readable(line):
    assert masked(line) == line


@pytest.mark.parametrize(
    ("line", "origins"),
    [
        ('password: "swordfish"', "generated private"),
        ('PASSWORD = "correct horse battery"', "generated private"),
        (f'client = Client("{KEY}")', "private"),
        ("API_TOKEN=abc pytest", "private"),
        ('SIGNINGKEY = "plainvalue"', "private"),
        ('DBPASS = "Zq03hunterhorse"', "private"),
        ("export ROOTPW=Zq03hunterhorse", "private"),
        ('BYPASS = "everything"', ""),
        ('keystring = "plainvalue"', "private"),
        ("check https://shop.example/health?token=plainvalue", "private"),
        ("MAX_TOKENS=100 MONKEY=1 pytest", ""),
        ("check --password hunter", "private"),
        ("curl -u admin:hunter localhost", "private"),
        ("mysql -h db -phunter shop", "private"),
        ('os.environ.setdefault("APP_PASSWORD", "swordfish")', "private"),
        ('connect("host=db password=hunter", password=chosen)', "private"),
        ('access_token: "accessToken", password: "Your password"', ""),
        (f'VIRTUAL_ENV="/home/{KEY}/.venv"', ""),
        ("NPM_TOKEN=$NPM_TOKEN USE_AUTH=1 npm ci", ""),
    ],
)
def test_less_is_needed_in_files_that_git_ignores(line, origins):
    assert [each for each in ("source", "generated", "private") if find(line, each)] == origins.split()


@pytest.mark.parametrize(
    "text",
    [
        "db:\n  password: @\n",
        "[db]\npassword = @",
        "db.password=@",
        "<password>@</password>",
        "db:5432:*:ann:@",
    ],
)
def test_settings_need_no_quotation_marks(text):
    assert "swordfish" in find(text.replace("@", "swordfish"), "settings")


def test_a_key_may_stand_alone_or_on_the_next_line():
    assert find(f"{KEY}\n", "settings") == find(f"const signingSecret =\n  '{KEY}'") == {KEY}


def test_a_secret_files_values_are_masked_but_plain_settings_are_not():
    known = Secrets(variables={})
    known.add_file(
        b"export TOKEN='dummyvalue'\nURL=pg://a:b@db/x # main\nHOST=localhost\nPORT=5432\n", "secret"
    )
    assert starred(known.mask_output("dummyvalue pg://a:b@db/x localhost 5432")) == "* * localhost 5432"


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("origin", ["private", "secret"])
def test_a_file_as_windows_saves_it(codec, origin):
    data = 'PASSWORD="swordfish"\r\n# Café\r\n'.encode(codec)
    assert find_in_file(data, origin) == {"swordfish"}
    assert starred(stand_in(data, origin).decode(codec)) == 'PASSWORD="*"\r\n# Café\r\n'


def test_a_stand_in_still_loads():
    data = json.dumps({"password": "abc", "client_id": "dummy-0123", "port": 1}, indent=1).encode()
    assert json.loads(starred(stand_in(data, "secret").decode())) == {
        "password": "*",
        "client_id": "*",
        "port": 1,
    }
    certificate = b"-----BEGIN CERTIFICATE-----\n" + KEY.encode() * 4 + b"\n-----END CERTIFICATE-----\n"
    assert stand_in(certificate, "secret") == certificate


def test_a_known_key_is_masked_when_shortened_or_encoded():
    known = Secrets(variables={"SHOP_KEY": f"{KEY}/{KEY[::-1]}", "KEY_FILE": "keys-2024-01.txt"})
    printed = f"'{KEY[:12]}...{KEY[::-1][-13:]}' {KEY}%2F{KEY[::-1]} keys-2024-01.txt"
    assert starred(known.mask_output(printed)) == "'*...*' * keys-2024-01.txt"


def test_a_variable_whose_name_only_ends_like_a_keys_is_masked():
    known = Secrets(variables={"SIGNINGKEY": "Plain-Value", "MY_TOKENS": KEY, "MAX_TOKENS": "10000000"})
    assert starred(known.mask(f"Plain-Value {KEY} 10000000")) == "* * 10000000"


def test_a_key_that_its_provider_has_shortened_is_masked():
    assert starred(masked("Incorrect API key: sk-proj-ab********wxyz.")) == "Incorrect API key: *."


def test_keys_with_the_same_end_are_each_masked_whole():
    known = Secrets(variables={})
    known.add_change(f'A_TOKEN = "first{KEY}"\nB_TOKEN = "other{KEY}"'.encode())
    assert starred(known.mask_keys(f"first{KEY} other{KEY} third{KEY}")) == f"* * third{KEY}"


def test_a_commands_short_password_is_masked_only_where_it_stands():
    request = {"goal": "SECRET_KEY=goal", "test": "SECRET_KEY=test pytest", "check": [f"lint --token {KEY}"]}
    text = f"SECRET_KEY=test pytest runs a test, with {KEY}"
    assert starred(Secrets(request, variables={}).mask(text)) == "SECRET_KEY=* pytest runs a test, with *"
    shown = {"goal": "SECRET_KEY=goal", "test": "SECRET_KEY=* pytest", "check": ["lint --token *"]}
    assert json.loads(starred(json.dumps(masked_input(request)))) == shown


def test_which_variables_cannot_be_stored():
    secret = {"API_TOKEN": "a", "dbPassword": "a", "URL": "pg://a:b@db/x", "STRIPE": f"sk_live_{KEY}"}
    plain = {"TOKENIZERS_PARALLELISM": "false", "URL": "pg://ann@db/x", "MONKEY": "1"}
    assert all(map(is_secret_variable, secret, secret.values()))
    assert not any(map(is_secret_variable, plain, plain.values()))


PIECES = [
    KEY,
    "API_KEY",
    "password",
    "=",
    ": ",
    '"',
    "'",
    "\n",
    " ",
    "://",
    "@",
    "sk-",
    "\\",
    "#",
    "é",
    "-----",
]


@pytest.mark.slow
@given(
    st.lists(st.sampled_from(PIECES)).map("".join),
    st.sampled_from(["source", "generated", "private", "settings", "secret"]),
)
def test_masking_only_replaces_values_within_lines(text, origin):
    shown = masked(text, origin)
    assert re.fullmatch(".+".join(map(re.escape, MASKS.split(shown))), text)


def test_names_in_commands_and_addresses_hint_at_secrets():
    given = {
        "setup": "SSHKEY=made-up-1 MODE=made-up-2 make",
        "urls": ["https://a.example/?token=made-up-3&a=1"],
    }
    assert hinted_at(given, {"KEYBOARD": "international", "KEYS": "/made-up-4"}) == {"made-up-1", "made-up-3"}
