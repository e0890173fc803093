"""Files in a repository that are off limits, known by their names."""

import re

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
_GIT = re.compile(r"(?:\.git|git~1)[. ]*(?::.*)?", re.IGNORECASE | re.DOTALL)
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def is_secret(path: str) -> bool:
    path = path.lower()
    name = path.rpartition("/")[2]
    return bool(_SECRET_FOLDER.search(path) or (_SECRET_FILE.fullmatch(name) and not _EXAMPLE.search(name)))


def belongs_to_git(path: str) -> bool:
    """Whether some file system would take a part of it for `.git`."""
    return any(map(_GIT.fullmatch, re.split(r"[/\\]", _INVISIBLE.sub("", path))))
