"""The providers, and what `provider:name` means."""

from dataclasses import dataclass

from doggedly.core.errors import DoggedlyError
from doggedly.core.text import one_line
from doggedly.core.validation import unknown


@dataclass(frozen=True, kw_only=True)
class Provider:
    suggested: str | None = None
    url: str = ""
    key_variables: tuple[str, ...] = ()
    url_variables: tuple[str, ...] = ()
    """The ones that the provider's own SDK obeys."""


PROVIDERS = {
    "anthropic": Provider(
        suggested="claude-sonnet-5-5",
        url="https://api.anthropic.com",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        url_variables=("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"),
    ),
    "openai": Provider(
        suggested="gpt-6.2-sol",
        url="https://api.openai.com/v1",
        key_variables=("OPENAI_API_KEY",),
        url_variables=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    ),
    "deepseek": Provider(
        suggested="deepseek-v4-pro",
        url="https://api.deepseek.com/v1",
        key_variables=("DEEPSEEK_API_KEY",),
        url_variables=("DEEPSEEK_API_BASE",),
    ),
    "ollama": Provider(
        url="http://127.0.0.1:11434", key_variables=("OLLAMA_API_KEY",), url_variables=("OLLAMA_HOST",)
    ),
    "local": Provider(suggested="HuggingFaceTB/SmolLM2-1.7B-Instruct"),
    "replay": Provider(),
}
HOSTED = ("anthropic", "openai", "deepseek")


@dataclass(frozen=True)
class Name:
    provider: str
    model: str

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
_CLASSES = {
    "ChatAnthropic": "anthropic",
    "ChatDeepSeek": "deepseek",
    "ChatOpenAI": "openai",
    "AzureChatOpenAI": "openai",
    "ChatOllama": "ollama",
}


def name_of(chat: object) -> Name:
    """Of a LangChain chat model that the user made."""
    provider = next((_CLASSES[c.__name__] for c in type(chat).__mro__ if c.__name__ in _CLASSES), "langchain")
    names = (getattr(chat, field, None) for field in ("model_name", "model", "model_id"))
    return Name(provider, next((n for n in names if n and isinstance(n, str)), type(chat).__name__))
