"""What a secret looks like, and masking it on its way to a model, a log or an export.

A secret is recognised by its file's name, by the name of its variable, or by its own shape. Once a value is
known, it is masked wherever it turns up. `coding/editing/guards.py` keeps masks out of delivered code.
"""

import base64
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal
from urllib.parse import quote

from doggedly.base.encoding import decode, is_binary, load
from doggedly.base.text import map_text, texts_in

MASK = "HIDDEN_SECRET"
"""One word, so that a file which has it in place of a value still loads."""
MASKS = re.compile(rf"{MASK}_[0-9a-f]{{8}}")
WEAK_MASK = f"{MASK}_00000000"
"""For every short or plain value, since a digest would help to guess it. So it identifies none."""

Origin = Literal["source", "generated", "private", "settings", "secret"]
"""Where a text is from, which decides how little it takes for a value in it to count as a secret.

- `source` is committed code, and any output. It has harmless passwords, so a value must look like a key.
- `generated` is ignored code that a tool wrote. Any value of a password or an API key counts too.
- `private` is ignored code that a person wrote, or a user's command. Any random word counts too.
- `settings` is such a file that is not code, so values have no quotation marks.
- `secret` is a file such as `.env`, in which every value counts but a plain word or number.
"""

_SECRET_FILE = re.compile(
    r"\.env(?:[._-].*)?|.*\.env|\.envrc|[._]netrc|\.npmrc|\.pypirc|\.pgpass|\.git-credentials|\.htpasswd"
    r"|\.s3cfg|\.dev\.vars|id_(?:rsa|dsa|ecdsa|ed25519)(?:_\w+)?|kubeconfig"
    r"|\.?(?:secrets?|credentials)(?:\.txt)?"
    r"|.*\.(?:pem|key|p12|pfx|p8|jks|keystore|kdbx|ppk|tfvars|tfstate(?:\.backup)?)"
    r"|(?:.*[._-])?(?:secrets?|credentials)(?:\.\w+)?\.(?:json|ya?ml|toml|ini|cfg|properties)"
    r"|(?:client_secret|service[-_]?account).*\.json",
    re.DOTALL,
)
_SECRET_FOLDER = re.compile(r"(?:^|/)(?:\.(?:ssh|aws|gnupg|kube|secrets)/|\.docker/config\.json$)")
_EXAMPLE = re.compile(r"[._-](?:example|sample|template|tmpl|dist|schema)\b")
_SETTINGS_FILE = re.compile(r"(?i)secret|credential|passw|token|keys?\b|local|private|settings|conf")

_SECRET_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTHORIZATION|(?:API|ACCESS|PRIVATE)KEY"
    r"|(?:TOKEN|_PWD|(?:^|_)(?:KEYS?|PASS|PAT|AUTH))(?:_|$)"
)
_HINT = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL|(?<!BY)(?<!COM)PASS$|.(?<!OLD)PWD?$", re.IGNORECASE)
_ENDS_IN_A_HINT = re.compile(r"(?:KEYS?|TOKENS?|(?<!BY)(?<!COM)PASS|.(?<!OLD)PWD?)\d*$")
_NAME_AND_VALUE = re.compile(r"""(?<![\w-])([\w-]++)=["']?([^\s"'&$][^\s"'&]*)""")
_METADATA_SUFFIX = re.compile(r"_(?:UR[LI]|ENDPOINT|HOST|FILE|PATH|DIR|NAME|HEADER|TYPE|FIELD|ENV|VAR|SOCK)$")
_ANOTHER_KIND_OF_KEY = re.compile(
    r"(?:CACHE|PRIMARY|FOREIGN|SORT|PARTITION|STORAGE|PUBLIC|IDEMPOTENCY)_KEYS?$"
)
_SURELY_SECRET = re.compile(r"(?:SECRET|PASS(?:W(?:OR)?D|PHRASE)|(?:API|ACCESS|AUTH|SECRET)_?(?:KEY|TOKEN))$")

_PREFIXES = (
    r"[sr]k-|[sr]k_(live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|npm_|pypi-|hf_|gsk_|da2-"
    r"|AIza|ya29\.|SG\.|shpat_|dop_v1_|lsv2_|tvly-|hooks\.slack\.com/services/"
)
_TOKEN = re.compile(
    rf"(?<![\w-])(?:(?:{_PREFIXES})[\w/.-]{{15,}}[\w-]|A[KS]IA[A-Z0-9]{{16}}\b|eyJ[\w-]++\.eyJ[\w-]++\.[\w-]++)"
    r"|(?<=Bearer )[\w.~+/=-]++|\bsk-[\w-]++\*{3,}+[\w-]++"
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:[^-]|-(?!----)){1,20000}+)")
_KEY_LINE = re.compile(r"(?:(?<=\\n)|(?<![\w+/\\]))[A-Za-z0-9+/]{16,}+=*")
_LOGIN = re.compile(r"://(?:([^\s/:@\"']*+):)?([^\s/@\"']++)@")
# The value is only looked at, not consumed, so that `command = "TOKEN=…"` is found too.
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?=[\w.-]{0,70}?(?i:pass|pw|secret|token|key|auth|credential|_pat))
    (?P<name>[\w.-]{1,80}+)(?=
      (?:["'`]\]?)?+[ \t]*+
      (?:(?::[ \t]*+[\w&][\w\[\]|.&' ]{0,40}?|(?<=[ \t])string)[ \t]*=|=>|:=|=|:|(?<=["'])(?P<comma>,)
        |(?<=[ \t])(?P<space>))[ \t]*+
      (?:(?:\(?\r?\n|\w\S{0,80}+[ ](?:\|\||\?\?|or))[ \t]*+(?=["'`]))?  # on the next line, or as a default
      (?:[a-z]?(?P<quote>\\?["'`])(?P<quoted>(?:(?!(?P=quote))[^\n]){1,4000}+)(?P=quote)
        |(?P<bare>[^\s"'`\\,;&|()<>\[\]{}=][^\s"'`\\,;&|()<>\[\]{}]{0,4000}+)(?![(\[])))""",
    re.VERBOSE,
)
_UNNAMED_PASSWORD = re.compile(
    r"""(?:^|\s)(?:-u|--user)[ =]["']?[^\s:]++:([^\s"'$]++)"""  # curl
    r"""|\b(?:mysql|mariadb)\w*[^\n;|&]{0,200}? -p["']?([^\s"'$]++)"""
    r"|<\w*(?i:password|passphrase|secret|token|apikey)>([^<$\n]++)</"
    r"|^(?:[^:\s]++:){4}(\S++)$",  # .pgpass
    re.MULTILINE,
)
_ONLY_A_WORD = re.compile(r"\A\s*+(\S++)\s*\Z")
_LITERAL = re.compile(r"""(?m)"[^"\n]*+"|'[^'\n]*+'|`[^`\n]*+`|(?:\#|//).*|^(?:export )?[A-Z_0-9]+=\S+""")
_NOT_A_KEY = re.compile(r"[\s\\,]|://|^\d{4}-\d\d-\d\d|^[^A-Za-z]*$")
_WORD = re.compile(r"[\w+-]{10,}+")

_SETTING = re.compile(
    r"""[\s#-]*+(?:export\s+)?["']?([\w./:@-]{1,200}?)["']?\s*+(?:=|:\s)\s*+["']?(?![{\[|>]\s*$)"""
    r"""((?<=")[^"]+|(?<=')[^']+|(?:\S| (?!#))+)"""
)
_LINE = re.compile(r"(?P<public>-----BEGIN (?:CERTIFICATE|PUBLIC KEY)-----[^-]*+)|[^\r\n]+")
_JSON_PAIR = re.compile(r'"([^"]{1,200})"\s*+:\s*+"((?:\\.|[^"\\])++)"')
_BARE_VALUE = re.compile(r"(?<=password )\S+|[\w+/=.-]{16,}")
# A word such as "development" or "localhost" is a setting, and is all over ordinary output.
_PLAIN = re.compile(r"[A-Za-z][a-z]{0,11}|[\d.]{1,15},?|[\"']{1,2}")
_SENSITIVE = re.compile(r"pass|pwd|secret|token|key|auth|credential|salt|private", re.IGNORECASE)

SUSPECT_LINE = (
    r"([Kk]ey|KEY|[Tt]oken|TOKEN|[Ss]ecret|SECRET|[Pp]ass|PASS|PW|pw|[Aa]uth|AUTH|[Cc]redential|CREDENTIAL)"
    rf"[^=:,]{{0,40}}[=:,].{{0,90}}[^ ]{{11}}|://[^/ ]+@|Bearer |A[KS]IA|eyJ"
    rf"|\b({_PREFIXES})"
)
"""For `git grep`: it matches the lines of source in which `find` may find something."""

_COMMAND_INPUTS = ("test", "check", "setup", "service", "variables", "mcp", "urls")
_SHORTEST = 6
_SHORTEST_PIECE = 8
MAX_FILE_BYTES = 2 << 20
"""A larger file is not read for secrets."""


def is_secret_file(path: str) -> bool:
    path = path.lower()
    name = path.rpartition("/")[2]
    return bool(_SECRET_FOLDER.search(path) or (_SECRET_FILE.fullmatch(name) and not _EXAMPLE.search(name)))


def is_private_settings(name: str) -> bool:
    """Tell whether an ignored source file, such as `local_settings.py`, is probably ignored for secrets."""
    return bool(_SETTINGS_FILE.search(name))


def is_secret_variable(name: str, value: str) -> bool:
    login = _LOGIN.search(value)
    return bool(
        _SECRET_NAME.search(_upper_snake_case(name)) or (login and login[1] is not None) or find(value)
    )


def find(text: str, origin: Origin = "source") -> set[str]:
    """Find the secret values in a text."""
    return {text[start:end] for start, end in _spans(text, origin)}


def find_in_file(data: bytes, origin: Origin = "source") -> set[str]:
    return set() if is_binary(data) else find(decode(data[:MAX_FILE_BYTES]), origin)


def mask_of(value: str) -> str:
    """Return the mask for a value. Only a long key gets one that identifies it."""
    if not _is_key(value, shortest=16):
        return WEAK_MASK
    return f"{MASK}_{hashlib.sha256(value.encode(errors='replace')).hexdigest()[:8]}"


def masked(text: str, origin: Origin = "source", mask: Callable[[str], str] = mask_of) -> str:
    """Replace each secret in the text with a mask."""
    parts, done = [], 0
    for start, end in sorted(_spans(text, origin), key=lambda span: (span[0], -span[1])):
        if start >= done:
            parts += [text[done:start], mask(text[start:end])]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def stand_in(data: bytes, origin: Origin) -> bytes:
    """Mask a file's secrets so that code can still load it. A file that cannot be read is emptied."""
    if len(data) > MAX_FILE_BYTES or is_binary(data):
        return b""
    document = load(data)
    text = masked("".join(map("".join, document.lines)), origin)
    return document.mark + text.encode(document.codec, "surrogateescape")


def without_logins(text: str) -> str:
    """Remove the user and the password from every URL in the text."""
    return _LOGIN.sub("://", text)


def masked_input(run_input: Mapping[str, Any]) -> dict[str, Any]:
    """Mask a run's input for showing. The stored one stays whole, since its commands must still run."""
    commands = {key: run_input[key] for key in _COMMAND_INPUTS if key in run_input}
    return {**run_input, **map_text(lambda command: masked(command, "private"), commands)}


def hinted_at(run_input: Any, variables: Mapping[str, str] = os.environ) -> set[str]:
    """Find values whose names only hint at a secret, as `SSHKEY` does, for exports, which are passed on."""
    given = (pair for command in _commands_in(run_input) for pair in _NAME_AND_VALUE.findall(command))
    return {
        value for name, value in (*variables.items(), *given) if _HINT.search(name) and _is_distinct(value)
    }


class Secrets:
    """The values that one run knows to be secret: at first, those of our variables and of its commands."""

    def __init__(
        self,
        run_input: Any = None,
        *,
        variables: Mapping[str, str] = os.environ,
        mask: Callable[[str], str] = mask_of,
    ) -> None:
        self._mask = mask
        self._everywhere: dict[str, str] = {}
        self._in_output: dict[str, str] = {}
        """Also values that may be harmless settings, and so must stay readable in source."""
        self._keys: set[str] = set()
        for name, value in variables.items():
            if _holds_secret(name, value):
                self.add([value], sure=True)
            self.add(find(value), sure=True)
        for command in _commands_in(run_input):
            self._add_command(command)

    def add(self, values: Iterable[str], *, sure: bool = False) -> None:
        """Remember secrets. Unless `sure`, one that does not look like a key is masked only in output."""
        for value in values:
            if len(value) >= _SHORTEST and not MASKS.search(value):
                forms = {form: self._mask(value) + "\n" * form.count("\n") for form in _encoded(value)}
                self._keys |= {value} if _is_key(value) else set()
                self._in_output |= forms
                self._everywhere |= forms if sure or _is_key(value) else {}

    def add_variable(self, name: str, value: str) -> None:
        """Remember a variable that commands get. Under 8 characters it is a switch, found in any text."""
        if len(value) >= 8:
            self.add([value], sure=_holds_secret(name, value))

    def add_file(self, data: bytes, origin: Origin) -> None:
        self.add(find_in_file(data, origin))

    def add_change(self, data: bytes) -> None:
        """Remember a changed file's keys. A model may have made them up, so its prompts still show them."""
        self._keys |= set(filter(_is_key, find_in_file(data)))

    def known_in(self, text: str) -> set[str]:
        return {value for value in self._everywhere if value in text}

    def mask(self, text: str) -> str:
        return _replaced(text, self._everywhere)

    def mask_keys(self, text: str) -> str:
        """Mask known secrets, a change's keys, and the two ends that test runners leave of a long key."""
        text = self.mask(text)
        text = _replaced(text, {key: self._mask(key) for key in self._keys if key in text})
        pieces = {
            piece for key in self._keys for piece in _ends_in(text, key) if _is_key(piece, _SHORTEST_PIECE)
        }
        for piece in sorted(pieces, key=lambda piece: (-len(piece), piece)):
            text = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", self._mask(piece), text)
        return text

    def mask_all(self, text: str) -> str:
        """Mask what `mask_keys` does, and whatever has the shape of a key."""
        return masked(self.mask_keys(text))

    def mask_output(self, text: str) -> str:
        """Mask what a command printed."""
        return self.mask_keys(_replaced(text, self._in_output))

    def _add_command(self, command: str) -> None:
        """Remember a command's secrets. A short one such as `test` is masked only after the same words."""
        for start, end in _spans(command, "private"):
            value = command[start:end]
            if _is_distinct(value):
                self.add([value], sure=True)
            else:
                before = command[:start].removeprefix(command[:start].rstrip().rpartition(" ")[0]).lstrip()
                whole = {before + value: before + self._mask(value)}
                self._everywhere |= whole
                self._in_output |= whole


def _commands_in(value: Any) -> Iterator[str]:
    """Yield the commands in a value, at any depth, since a graph's state has copies of the input."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from texts_in(item) if key in _COMMAND_INPUTS else _commands_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from _commands_in(item)


def _ends_in(text: str, key: str) -> list[str]:
    """List the starts and ends of a key that occur in the text."""
    sizes = range(len(key) - 1, _SHORTEST_PIECE - 1, -1)
    starts = [key[:size] for size in sizes] if key[:_SHORTEST_PIECE] in text else []
    ends = [key[-size:] for size in sizes] if key[-_SHORTEST_PIECE:] in text else []
    return [piece for piece in starts + ends if piece in text]


def _replaced(text: str, masks: Mapping[str, str]) -> str:
    for value in sorted((value for value in masks if value in text), key=lambda value: (-len(value), value)):
        text = text.replace(value, masks[value])
    return text


def _encoded(value: str) -> set[str]:
    """Return the forms in which programs print a value."""
    data = value.encode(errors="replace")
    return {value, quote(data, safe=""), json.dumps(value)[1:-1], base64.b64encode(data).decode().rstrip("=")}


def _spans(text: str, origin: Origin) -> Iterator[tuple[int, int]]:
    found = [*_by_shape(text, origin), *_by_name(text, origin)]
    if origin not in ("source", "generated"):
        found += (each.span(each.lastindex or 0) for each in _UNNAMED_PASSWORD.finditer(text))
        found += _in_secret_file(text) if origin == "secret" else _in_literals(text)
    if origin == "settings" and (word := _ONLY_A_WORD.match(text)) and _is_key(word[1]):
        found.append(word.span(1))
    return (span for span in found if not MASKS.search(text, *span))


def _by_shape(text: str, origin: Origin) -> Iterator[tuple[int, int]]:
    yield from (token.span() for token in _TOKEN.finditer(text) if _is_token(token[0]))
    for key in _PRIVATE_KEY.finditer(text):
        yield from (line.span() for line in _KEY_LINE.finditer(text, *key.span(1)))
    for login in _LOGIN.finditer(text):
        user, password = login[1], login[2]
        if user is None:
            is_secret = _is_key(password)
        else:
            is_secret = not _is_reference(password) and (origin != "source" or _is_distinct(password))
        if is_secret:
            yield login.span(2)


def _by_name(text: str, origin: Origin, *within: int) -> Iterator[tuple[int, int]]:
    for found in _ASSIGNMENT.finditer(text, *within):
        part = "bare" if found["quoted"] is None else "quoted"
        name, value = found["name"], found[part]
        if _is_reference(value):
            continue
        if not _names_secret(name):
            is_long_enough = _is_key(value) or (origin != "source" and len(value) >= 8 and " " not in value)
            if not (
                is_long_enough and _hints_at_secret(name, anywhere=origin not in ("source", "generated"))
            ):
                continue
        is_flag = name.startswith("--") and not value.startswith("-")
        if found["space"] is not None and not is_flag:
            continue
        if _is_key(value) and (origin != "source" or name.lower() not in ("key", "keys")):
            yield found.span(part)
        elif origin != "source" and (name.isupper() or not found["comma"]) and not _is_harmless(name, value):
            in_shell = is_flag or (text[found.end()] == "=" and (name.isupper() or name[0] == "-"))
            in_address = text[found.start() - 1 : found.start()] in ("?", "&") and len(value) >= _SHORTEST
            is_sure = _SURELY_SECRET.search(_upper_snake_case(name))
            if origin == "generated":
                if part == "quoted" and len(value) >= 8 and is_sure and not found["comma"]:
                    yield found.span(part)
            elif (
                in_shell
                or in_address
                or (part == "quoted" and len(value) >= _SHORTEST)
                or (origin == "settings" and is_sure)
            ):
                yield found.span(part)


def _in_literals(text: str) -> Iterator[tuple[int, int]]:
    """Find random words in strings and comments, and passwords in strings such as "user=a password=b"."""
    for literal in _LITERAL.finditer(text):
        if "=" in literal[0]:
            yield from _by_name(text, "settings", *literal.span())
        if not re.match(r"""(?:[\w ]+=)?["'`]?(?:\.|/(?!/))""", literal[0]):  # a path
            start = literal.start() + (literal[0].index("=") + 1 if literal[0][0].isalnum() else 0)
            yield from (
                word.span() for word in _WORD.finditer(text, start, literal.end()) if _is_key(word[0])
            )


def _in_secret_file(text: str) -> Iterator[tuple[int, int]]:
    for line in _LINE.finditer(text):
        if line["public"]:
            continue
        setting = _SETTING.match(text, *line.span())
        pairs = list(_JSON_PAIR.finditer(text, *line.span()))
        pairs = pairs or ([setting] if setting and setting[2].strip("=") else [])
        yield from (
            pair.span(2) for pair in pairs if _SENSITIVE.search(pair[1]) or not _PLAIN.fullmatch(pair[2])
        )
        if not pairs and not line[0].startswith(("-----", "[")):  # a line of a key, or of a .netrc
            yield from (word.span() for word in _BARE_VALUE.finditer(text, *line.span()))


def _upper_snake_case(name: str) -> str:
    """Spell a name such as `apiKey` or `--api-key` as `API_KEY`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]+", "_", name).upper().strip("_")


def _names_secret(name: str, pattern: re.Pattern[str] = _SECRET_NAME) -> bool:
    """Tell whether a name is a secret's. `TOKEN_URL` and `KEY_FILE` only say where one is."""
    name = _upper_snake_case(name)
    return bool(pattern.search(name)) and not (
        _METADATA_SUFFIX.search(name) or _ANOTHER_KIND_OF_KEY.search(name)
    )


def _hints_at_secret(name: str, *, anywhere: bool = False) -> bool:
    """Tell whether a name may be a secret's. `SIGNINGKEY` fits, but `MONKEY` too, so the value decides."""
    return _names_secret(name, _HINT if anywhere else _ENDS_IN_A_HINT)


def _holds_secret(variable: str, value: str) -> bool:
    return _is_distinct(value) and (_names_secret(variable) or _hints_at_secret(variable))


def _is_key(value: str, shortest: int = 12) -> bool:
    """Tell whether a value looks made by a machine, unlike `sha256_digest` or `SessionMiddleware`."""
    if len(value) < shortest or _NOT_A_KEY.search(value):
        return False
    numbers = re.findall(r"\d+", value)
    changes_of_case = len(re.findall("[a-z][A-Z]", value))
    return len(numbers) >= 2 or len("".join(numbers)) >= 4 or changes_of_case * 5 > max(len(value), 20)


def _is_token(value: str) -> bool:
    """Tell a real token from a name that only starts like one, such as `npm_config_registry`."""
    return _is_key(value) or bool(
        re.fullmatch(r"A[KS]IA[A-Z]{16}|sk-(?:[\w-]{20,}|.*\*.*)|.*[A-Za-z]{24}.*", value)
    )


def _is_distinct(value: str) -> bool:
    """Tell whether a value is not a path, a number or a plain word, which any code or output may hold."""
    return len(value) >= 8 and not re.fullmatch(r"[/~].*|\d+|[A-Za-z][a-z._]{0,18}", value)


def _is_reference(value: str) -> bool:
    """Tell whether a value is a path, a variable or a placeholder."""
    return bool(re.match(r"[~$<{]|\.{0,2}/[\w.-]*(?:/|$)|%[s(]|\*+$", value)) or "{" in value


def _is_harmless(name: str, value: str) -> bool:
    """Tell whether a value is a switch, a label such as "Your password", or only its own name again."""
    is_switch = re.fullmatch(r"(?i)\d{1,4}|true|false|yes|no|on|off|none|null", value)
    is_label = re.match(r"[A-Z][a-z]* ", value)
    return bool(is_switch or is_label or _upper_snake_case(value) == _upper_snake_case(name))
