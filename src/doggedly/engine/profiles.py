"""How a role's model is to be treated. The one rule for it is here."""

from doggedly.core.ports.models import ModelInfo, RoleProfile
from doggedly.core.settings import Settings, role_of

# The roles that work on code, for which `edit_format` chooses between tools and whole files.
_CODE_ROLES = ("planner", "tester", "coder", "reviewer")
_WEAK_WINDOW = 8192
_WEAK_PARAMETERS = 3_900_000_000  # below the models that are sold as 4B


def profile_of(role: str, model: ModelInfo, settings: Settings) -> RoleProfile:
    """Unless the user says otherwise, a model is weak if it is tiny, or has no tools and a small window."""
    strength = settings.profile_for(role)
    if strength == "auto" and model.parameters and model.parameters < _WEAK_PARAMETERS:
        strength = "weak"
    # A weak model forgets that it has tools, unless the grammar of its reply makes it choose one.
    native_tools = tools = model.tools and settings.edit_format != "whole" and strength != "weak"
    if role_of(role) in _CODE_ROLES:
        tools = settings.edit_format == "tools" or tools
    weak = (not tools and model.window <= _WEAK_WINDOW) if strength == "auto" else strength == "weak"
    return RoleProfile(
        name=model.name,
        window=model.window,
        max_output=model.max_output,
        tools=tools,
        thinks=model.thinks,
        parameters=model.parameters,
        native_tools=native_tools,
        weak=weak,
    )
