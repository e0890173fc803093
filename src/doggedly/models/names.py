"""The providers: what `provider:name` means, where its requests go, and which key goes with them.

Clients are always handed both, so that they never choose for themselves from the environment.
"""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from doggedly.base.errors import DoggedlyError
from doggedly.base.settings import Settings
from doggedly.base.text import one_line
from doggedly.base.validation import unknown

ENDPOINT_KEY = "DOGGEDLY_API_KEY"


@dataclass(frozen=True, kw_only=True)
class Provider:
    dialect: str = ""
    """What connects to it, as `module:attribute` in `dialects`."""
    suggested: str | None = None
    url: str = ""
    key_variables: tuple[str, ...] = ()
    url_variables: tuple[str, ...] = ()
    """The ones that the provider's own SDK obeys."""
    price_list: str | None = None
    """Its id in genai-prices."""
    sign_in: str | None = None
    """What to do for a cloud that needs no key."""
    extra: tuple[str, str] | None = None
    """The extra that it needs, and a module that shows whether that is installed."""


_GOOGLE = ("google", "langchain_google_genai")
PROVIDERS = {
    "anthropic": Provider(
        dialect="anthropic:Anthropic",
        suggested="claude-sonnet-5-5",
        url="https://api.anthropic.com",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        url_variables=("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"),
        price_list="anthropic",
    ),
    "openai": Provider(
        dialect="openai:OpenAI",
        suggested="gpt-6.2-sol",
        url="https://api.openai.com/v1",
        key_variables=("OPENAI_API_KEY",),
        url_variables=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        price_list="openai",
    ),
    "deepseek": Provider(
        dialect="hosted:DeepSeek",
        suggested="deepseek-v4-pro",
        url="https://api.deepseek.com/v1",
        key_variables=("DEEPSEEK_API_KEY",),
        url_variables=("DEEPSEEK_API_BASE",),
        price_list="deepseek",
    ),
    "gemini": Provider(
        dialect="google:Gemini",
        suggested="gemini-4-neon",
        url="https://generativelanguage.googleapis.com",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        url_variables=("GOOGLE_GEMINI_BASE_URL",),
        price_list="google",
        extra=_GOOGLE,
    ),
    "openrouter": Provider(
        dialect="hosted:OpenRouter",
        suggested="anthropic/claude-sonnet-5.5",
        url="https://openrouter.ai/api/v1",
        key_variables=("OPENROUTER_API_KEY",),
        url_variables=("OPENROUTER_API_BASE",),
        price_list="openrouter",
    ),
    "mistral": Provider(
        dialect="hosted:Mistral",
        suggested="mistral-large-latest",
        url="https://api.mistral.ai/v1",
        key_variables=("MISTRAL_API_KEY",),
        url_variables=("MISTRAL_BASE_URL",),
        price_list="mistral",
    ),
    "groq": Provider(
        dialect="hosted:Hosted",
        suggested="openai/gpt-oss-120b",
        url="https://api.groq.com/openai/v1",
        key_variables=("GROQ_API_KEY",),
        url_variables=("GROQ_BASE_URL", "GROQ_API_BASE"),
        price_list="groq",
    ),
    "azure": Provider(
        dialect="openai:OpenAI",
        key_variables=("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        url_variables=("AZURE_OPENAI_ENDPOINT",),
        price_list="azure",
    ),
    "bedrock": Provider(
        dialect="bedrock:Bedrock",
        suggested="global.anthropic.claude-sonnet-5-5",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        url_variables=("AWS_ENDPOINT_URL_BEDROCK_RUNTIME",),
        price_list="aws",
        sign_in="Set AWS_REGION, and sign in as for the AWS command line or set AWS_BEARER_TOKEN_BEDROCK.",
        extra=("aws", "langchain_aws"),
    ),
    "vertex": Provider(
        dialect="google:vertex",
        suggested="gemini-4-neon",
        url_variables=("GOOGLE_VERTEX_BASE_URL",),
        price_list="google",
        sign_in="Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS.",
        extra=_GOOGLE,
    ),
    "ollama": Provider(
        dialect="ollama:Ollama",
        url="http://127.0.0.1:11434",
        key_variables=("OLLAMA_API_KEY",),
        url_variables=("OLLAMA_HOST",),
    ),
    "local": Provider(suggested="HuggingFaceTB/SmolLM2-1.7B-Instruct"),
    "replay": Provider(),
}


@dataclass(frozen=True)
class Name:
    provider: str
    model: str
    base_model: str | None = None
    """The model behind an alias, once a client has looked it up."""

    @property
    def is_alias(self) -> bool:
        return self.provider == "bedrock" and self.model.startswith("arn:")

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}"


def parse_name(text: str) -> Name:
    provider, colon, model = text.partition(":")
    if provider not in PROVIDERS:
        problem = unknown("model provider", one_line(provider, 60), list(PROVIDERS))
        raise DoggedlyError(
            f"{problem} Name a model as provider:name, for instance ollama:qwen3 or "
            f"anthropic:{PROVIDERS['anthropic'].suggested}."
        )
    if not colon:
        model = PROVIDERS[provider].suggested or ""
    if not model.strip():
        what = "FILE" if provider == "replay" else "NAME"
        raise DoggedlyError(f"`{one_line(text)}` names no model. Write it as {provider}:{what}.")
    if not model.isprintable() or model != model.strip():
        raise DoggedlyError(f"The model name {text[:100]!r} has stray spaces or control characters in it.")
    return Name(provider, model)


# Told by name, so that none is imported.
_CHAT_CLASSES = {
    "ChatAnthropic": "anthropic",
    "ChatDeepSeek": "deepseek",
    "ChatOpenAI": "openai",
    "AzureChatOpenAI": "openai",
    "ChatGoogleGenerativeAI": "gemini",
    "ChatVertexAI": "vertex",
    "ChatOpenRouter": "openrouter",
    "ChatMistralAI": "mistral",
    "ChatGroq": "groq",
    "ChatBedrock": "bedrock",
    "ChatBedrockConverse": "bedrock",
    "ChatOllama": "ollama",
}


def name_of(chat: object) -> Name:
    """Work out the Name of a LangChain chat model that the user made."""
    provider = next(
        (_CHAT_CLASSES[c.__name__] for c in type(chat).__mro__ if c.__name__ in _CHAT_CLASSES), "langchain"
    )
    names = (getattr(chat, field, None) for field in ("model_id", "model_name", "model", "deployment_name"))
    model = next((name for name in names if name and isinstance(name, str)), type(chat).__name__)
    return Name(provider, model, getattr(chat, "base_model_id", None))


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """Where a provider's requests go, and which key goes with them."""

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
        """Whether it is on this machine, where a proxy named in the environment would not find it."""
        return urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def first_set(variables: tuple[str, ...]) -> str | None:
    return next((name for name in variables if os.environ.get(name, "").strip()), None)


def resolve_endpoint(provider: str, settings: Settings) -> Endpoint:
    """Work out a provider's address and key.

    An SDK's URL variable keeps its usual meaning: the provider's key is meant for that address.
    """
    known = PROVIDERS[provider]
    chosen = settings.endpoints.get(provider) or settings.base_url
    if chosen:
        url = _checked_url(chosen, "The endpoint (--base-url)")
        if "@" in urlsplit(url).netloc:
            raise DoggedlyError(f"A run stores its endpoint, so it cannot hold a login. Use {ENDPOINT_KEY}.")
    elif variable := first_set(known.url_variables):
        value = os.environ[variable].strip()
        url = _checked_url(_ollama_url(value) if provider == "ollama" else value, variable)
        if provider in ("azure", "groq"):  # their variables name only the host
            url = re.sub("/openai(/v1)?$", "", url) + "/openai/v1"
    elif provider == "azure":
        raise DoggedlyError("AZURE_OPENAI_ENDPOINT is not set. Set it to https://RESOURCE.openai.azure.com.")
    else:
        url = known.url
    usual = provider != "ollama" and url.removesuffix("/v1") == known.url.removesuffix("/v1")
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


def _checked_url(url: str, what: str) -> str:
    """Validate a URL. The error does not repeat it, since a malformed one may well be a key."""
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
    """Make a URL of OLLAMA_HOST, which may leave out the scheme, the host or the port."""
    if "://" in host:
        return host
    address, slash, path = host.partition("/")
    if address.startswith(":"):
        address = f"127.0.0.1{address}"
    if ":" not in address.rpartition("]")[2]:
        address += ":11434"
    return f"http://{address}{slash}{path}"
