"""The settings that a run keeps. They never hold a key."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

ROLES = (
    "planner",
    "tester",
    "coder",
    "reviewer",
    "researcher",
    "summarizer",
    "writer",
    "critic",
    "router",
    "assistant",
)
MAX_CANDIDATES = 8
# Each further candidate's coder can have settings of its own, and otherwise has the coder's.
CANDIDATE_ROLES = tuple(f"coder{number}" for number in range(2, MAX_CANDIDATES + 1))
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Strength = Literal["auto", "weak", "strong"]


def candidate_role(number: int) -> str:
    return ("coder", *CANDIDATE_ROLES)[number - 1]


def role_of(name: str) -> str:
    return "coder" if name in CANDIDATE_ROLES else name


class Strict(BaseModel):
    """The base of everything that users write: an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Price(Strict):
    """Dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(None, ge=0)  # for input that is read from the provider's cache


class Settings(Strict):
    model: str | None = None
    role_models: dict[str, str] = {}
    effort: Effort | None = None
    role_efforts: dict[str, Effort] = {}
    base_url: str | None = None
    endpoints: dict[str, str] = {}  # by provider; stronger than base_url
    send_key: bool = False  # allows a provider's key to go to base_url or its endpoint
    prices: dict[str, Price] = {}  # by provider:name
    window: int | None = Field(None, ge=1024)
    max_output_tokens: int | None = Field(None, ge=16)
    request_timeout: float = Field(600, gt=0)
    retries: int = Field(5, ge=0, le=20)
    edit_format: Literal["auto", "tools", "whole"] = "auto"
    profile: Strength = "auto"
    role_profiles: dict[str, Strength] = {}

    sandbox: Literal["auto", "bubblewrap", "container", "none"] = "auto"
    image: str | None = None
    command_timeout: float = Field(600, gt=0)
    memory_mb: int = Field(4096, ge=64)

    mutants: int = Field(30, ge=0, le=200)
    mutation_time: float | None = Field(None, ge=0)  # seconds
    coverage: bool = True
    lint: bool = True
    test_jobs: int | None = Field(None, ge=1, le=64)

    max_calls: int = Field(500, ge=0)
    max_tokens: int = Field(20_000_000, ge=0)
    max_cost: float | None = Field(None, ge=0)
    max_time: float = Field(12 * 3600, ge=0)

    yes: bool = False
    notify: str | None = None  # a command or a URL, told when a run needs a person or ends
    trace: bool = False
    remote: str | None = None  # a git remote through which code reaches other machines

    def model_for(self, role: str) -> str | None:
        return self.role_models.get(role, self.role_models.get(role_of(role), self.model))

    def effort_for(self, role: str) -> Effort | None:
        return self.role_efforts.get(role, self.role_efforts.get(role_of(role), self.effort))

    def profile_for(self, role: str) -> Strength:
        return self.role_profiles.get(role, self.role_profiles.get(role_of(role), self.profile))
