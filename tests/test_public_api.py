"""After a deliberate change, run: python -m tests.test_public_api > tests/public_api.txt"""

import dataclasses
import inspect
import re
from pathlib import Path

import click

import doggedly
from doggedly.base.settings import Settings
from doggedly.cli.main import cli
from doggedly.models.model import Reply
from doggedly.runtime import run
from doggedly.runtime.registry import BUILT_IN, Registry

# Not exported, but handed to callers by what is.
RETURNED = (run.Answer, run.Approval, run.Call, run.Moment, run.Spend, run.Step, run.Usage, Reply)
NOT_PUBLIC = {
    "Finding.masked",
    "Verdict.keys_in_output",
    "Verdict.report",
    *("Context.services", "Context.settings", "Reply.tokens"),
    *(f"ScriptedModel.{name}" for name in ("info", "send", "cost", "close")),
}


def signature(name, function):
    def hint(annotation):
        return annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)

    found = inspect.signature(function)
    parameters = []
    for each in found.parameters.values():
        if each.kind is each.KEYWORD_ONLY and "*" not in parameters:
            parameters.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        default = "" if each.default is each.empty else f" = {each.default!r}"
        parameters += [f"{stars}{each.name}: {hint(each.annotation)}{default}"] * (each.name != "self")
    waits = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    return f"{'async ' * waits}{name}({', '.join(parameters)}) -> {hint(found.return_annotation)}"


def members(kind):
    # Client's base is not public, but the methods that it gives Client are.
    owners = [kind, kind.__base__] if kind is doggedly.Client else [kind]
    yield f"class {kind.__name__}({owners[-1].__base__.__name__})"
    if dataclasses.is_dataclass(kind):
        for field in dataclasses.fields(kind):
            default = "" if field.default is dataclasses.MISSING else f" = {field.default!r}"
            if (name := f"{kind.__name__}.{field.name}") not in NOT_PUBLIC:
                yield f"{name}{default}"
    elif "__init__" in vars(kind):
        yield signature(kind.__name__, kind.__init__)
    for name, member in (item for owner in owners for item in vars(owner).items()):
        if not name.startswith("_") and isinstance(member, property):
            yield f"{kind.__name__}.{name}"
        elif (
            not name.startswith("_")
            and inspect.isroutine(member)
            and f"{kind.__name__}.{name}" not in NOT_PUBLIC
        ):
            yield signature(f"{kind.__name__}.{name}", getattr(kind, name))


def commands():
    context = click.Context(cli)
    for name in cli.list_commands(context):
        parameters = cli.get_command(context, name).params
        arguments = [each.human_readable_name for each in parameters if isinstance(each, click.Argument)]
        flags = sorted(flag for each in parameters if isinstance(each, click.Option) for flag in each.opts)
        yield " ".join(["doggedly", name, *arguments, *flags])


def surface():
    lines = [f"exports: {' '.join(doggedly.__all__)}", f"testing: {' '.join(doggedly.testing.__all__)}"]
    exported = [getattr(doggedly, name) for name in doggedly.__all__]
    lines += [signature("run", doggedly.run), signature("verify", doggedly.verify)]
    for kind in (*filter(inspect.isclass, exported), doggedly.testing.ScriptedModel, *RETURNED):
        lines += members(kind)
    lines.append(f"settings: {' '.join(Settings.model_fields)}")
    lines += [f"input of {name}: {' '.join(Registry().get(name).input.model_fields)}" for name in BUILT_IN]
    # Where a type lives is no promise, and differs between versions of Python.
    lines = [re.sub(r"\b(?:[a-z_]+\.)+(?=[A-Z])", "", line) for line in lines]
    return "\n".join([*lines, *commands()])


def test_the_public_surface_has_not_changed():
    promised = Path(__file__).with_name("public_api.txt").read_text()
    assert surface().splitlines() == promised.splitlines(), __doc__


if __name__ == "__main__":
    print(surface())
