"""Where a provider's requests go, and which key goes with them.

Clients are always handed both, so that they never choose for themselves from the environment.
"""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from doggedly.core.errors import DoggedlyError
from doggedly.core.settings import Settings
from doggedly.models.names import PROVIDERS

ENDPOINT_KEY = "DOGGEDLY_API_KEY"


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    url: str
    official: bool
    """It is the provider's own service."""
    trusted: bool
    """What the environment holds for this provider may go there."""
    key_variable: str | None
    key: str | None = field(repr=False)

    @property
    def root(self) -> str:
        return self.url.removesuffix("/v1")

    @property
    def shown(self) -> str:
        parts = urlsplit(self.url)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()

    @property
    def loopback(self) -> bool:
        """A proxy named in the environment would not find it."""
        return urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def first_set(variables: tuple[str, ...]) -> str | None:
    return next((name for name in variables if os.environ.get(name, "").strip()), None)


def resolve(provider: str, settings: Settings) -> Endpoint:
    """An SDK's URL variable keeps its usual meaning: the provider's key is meant for that address."""
    known = PROVIDERS[provider]
    chosen = settings.endpoints.get(provider) or settings.base_url
    if chosen:
        url = _checked(chosen, "The endpoint (--base-url)")
        if "@" in urlsplit(url).netloc:
            raise DoggedlyError(f"A run stores its endpoint, so it cannot hold a login. Use {ENDPOINT_KEY}.")
    elif variable := first_set(known.url_variables):
        value = os.environ[variable].strip()
        url = _checked(_ollama_url(value) if provider == "ollama" else value, variable)
        if provider in ("azure", "groq"):  # their variables name only the host
            url = re.sub("/openai(/v1)?$", "", url) + "/openai/v1"
    elif provider == "azure":
        raise DoggedlyError("AZURE_OPENAI_ENDPOINT is not set. Set it to https://RESOURCE.openai.azure.com.")
    else:
        url = known.url
    usual = bool(known.price_list) and url.removesuffix("/v1") == known.url.removesuffix("/v1")
    official = usual or (provider == "azure" and not chosen)
    trusted = official or not chosen or settings.send_key
    key_variable = first_set((ENDPOINT_KEY,) * bool(chosen) + known.key_variables * trusted)
    if official and not (key_variable or known.sign_in):
        raise DoggedlyError(
            f"{known.key_variables[0]} is not set. Set it, give a server of your own with --base-url, "
            "or choose another --model."
        )
    return Endpoint(
        url=known.url if usual else url,
        official=official,
        trusted=trusted,
        key_variable=key_variable,
        key=_key(key_variable) if key_variable else None,
    )


def _key(variable: str) -> str:
    key = os.environ[variable].strip()
    if not (key.isascii() and key.isprintable()):
        raise DoggedlyError(f"{variable} holds characters that no key has. Copy the key again.")
    return key


def _checked(url: str, what: str) -> str:
    """The URL is not repeated in the error: a malformed one may well be a key."""
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        sound = sound and not (parts.query or parts.fragment) and url.isprintable() and " " not in url
    except ValueError:
        sound = False
    if not sound:
        raise DoggedlyError(
            f"{what} is not a usable URL. Write it like http://localhost:8080/v1: "
            "http or https, a host, and no query."
        )
    return url.rstrip("/")


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST may leave out the scheme, the host or the port."""
    if "://" in host:
        return host
    address, slash, path = host.partition("/")
    if address.startswith(":"):
        address = f"127.0.0.1{address}"
    if ":" not in address.rpartition("]")[2]:
        address += ":11434"
    return f"http://{address}{slash}{path}"
