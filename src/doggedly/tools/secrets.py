"""Files whose contents no model may see, even when they are committed."""

import re
from collections.abc import Mapping

from doggedly.core.ports.workspace import Repository
from doggedly.proof.edits import decode

HIDDEN = "[hidden]"

_NAME = re.compile(
    r"\.env(?:[.-].*)?|.*\.env|\.envrc|[._]netrc|\.npmrc|\.pypirc|\.pgpass|\.git-credentials|\.htpasswd|\.s3cfg"
    r"|\.dev\.vars|id_(?:rsa|dsa|ecdsa|ed25519)(?:_\w+)?|kubeconfig|credentials|\.secrets?"
    r"|.*\.(?:pem|key|p12|pfx|p8|jks|keystore|kdbx|ppk|tfvars|tfstate(?:\.backup)?)"
    r"|(?:.*[._-])?(?:secrets?|credentials)(?:\.\w+)?\.(?:json|ya?ml|toml|ini|cfg|properties)"
    r"|(?:client_secret|service[-_]?account).*\.json"
)
_EXAMPLE = re.compile(r"[._-](?:example|sample|template|tmpl|dist|schema)\b")
_FOLDERS = re.compile(r"(?:^|/)(?:\.ssh|\.aws|\.gnupg|\.kube|\.secrets)/|(?:^|/)\.docker/config\.json$")
_SETTING = re.compile(r"\s*(?:export\s+)?[\"']?([\w./:@-]+?)[\"']?\s*(?:=|:\s|:(?=\"))\s*(.*?),?\s*")
_SENSITIVE = re.compile(r"pass|pwd|secret|token|key|auth|credential|salt|private", re.IGNORECASE)
_SHORTEST = 6
_MAX_BYTES = 200_000


def is_secret(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    return bool(_FOLDERS.search(path) or (_NAME.fullmatch(name) and not _EXAMPLE.search(name)))


async def read_secrets(repository: Repository, commit: str) -> dict[str, bytes]:
    paths = [path for path in await repository.files(commit) if is_secret(path)]
    return await repository.read(commit, paths) if paths else {}


def redact(text: str, secrets: Mapping[str, bytes]) -> str:
    """Without the values that these files hold, for text that code may have printed."""
    values = {value for data in secrets.values() for value in _values(data)}
    for value in sorted(values, key=lambda value: (-len(value), value)):
        text = text.replace(value, HIDDEN)
    return text


def stand_in(data: bytes) -> bytes:
    """The file with its names and plain settings but no secret value, so that code can still load it."""
    if len(data) > _MAX_BYTES or b"\0" in data:
        return b""
    text = decode(data)
    for line in set(text.split("\n")):
        setting = _SETTING.fullmatch(line) if len(line) < 1000 else None
        if setting and _SENSITIVE.search(setting[1]) and (value := setting[2].strip("\"'{[")):
            text = text.replace(
                line, line[: setting.start(2)] + line[setting.start(2) :].replace(value, HIDDEN)
            )
    return redact(text, {"": data}).encode()


def _values(data: bytes) -> set[str]:
    values = set()
    for line in decode(data[:_MAX_BYTES]).split("\n"):
        setting = _SETTING.fullmatch(line) if len(line) < 1000 else None
        if setting and setting[2].strip("="):
            value = re.sub(r"\s+#.*", "", setting[2]).strip("\"'")
            # A word such as "development" or "localhost" is a setting, and is all over ordinary output.
            if _SENSITIVE.search(setting[1]) or not re.fullmatch(r"[a-z]{1,12}|[\d.]{1,15}", value):
                values.add(value)
        elif not line.startswith(("-----", "[")):
            values.update(re.findall(r"(?<=password )\S+|\S{16,}", line))
    return {value for value in values if len(value) >= _SHORTEST}
