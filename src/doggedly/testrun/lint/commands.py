"""Following a script to the checks that it runs: through launchers, package scripts, make, tox and hooks."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase, translate

from doggedly.ecosystems import ECOSYSTEMS
from doggedly.ecosystems.common.linter import FILES, LintTool
from doggedly.ecosystems.javascript import package_scripts
from doggedly.testrun import makefiles
from doggedly.testrun.lint import pre_commit, shell_script, versions
from doggedly.testrun.lint.check import TOOLS, Check, Place, Project, Selection
from doggedly.testrun.lint.shell_script import CONDITIONAL, IGNORED, unquoted

_MAX_DEPTH = 8
_TASK_RUNNERS = {name: read for each in ECOSYSTEMS for name, read in each.linters.task_runners.items()}
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_LAUNCHER = re.compile(
    r"(?:env|exec|time|cross-env|npx|bunx|python[\d.]* -I?m|(?:npm|pnpm|yarn) exec|go (?:run|tool)"
    r"|(?:uv|poetry|pdm|pipenv|rye) run|(?P<apart>uvx|uv tool run|pipx run|(?:pnpm|yarn) dlx)) "
)
_LAUNCHER_VALUES = re.compile(
    r"--(?:with[\w-]*|from|spec|package|python|(?:only-|no-)?group|extra|project)|-p"
)
_INSTALLS = re.compile(r"(?:(?:uv )?pip3?|pipx|uv tool|go|npm|pnpm|yarn(?: global)?) (?:install|add|i) ")
_RUSTUP = re.compile(r"rustup (?:default|override set) (\S+)")
_PLACES_FILE = re.compile(r"(?:touch|cp|mkdir)(?: [\w.-][\w./-]*)+")
_FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--cwd", "--dir")
_WORKSPACES = re.compile(r"-r|-F|-w|-ws|--recursive|--(?:filter|workspace).*|workspaces?")
_CHECKS_NOTHING = {"--version", "-version", "-V", "--help", "-h", "--init", "--watch", "--print-config"}
_OWN_FOLDER = re.compile(r"""\$\(dirname (?:-- )?"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)""")
_LISTED_FILES = re.compile(r"""\$\(git ls-files ['"]?([\w*./]+)['"]?\)""")
_OUTPUT = re.compile(r"[$<]\(([^()|]+?)(?: 2>&1)?(?:\| *(?:wc -l|tee /dev/stderr) *)?\)")


def in_script(project: Project, script: str, place: Place, options: str = "") -> Iterator[Check]:
    """`options` are the shell's, such as `-e`."""
    if place.depth > _MAX_DEPTH:
        return
    places = [replace(place, depth=place.depth + 1)]  # one for each subshell
    for written, advisory, subshells in shell_script.commands(script, options):
        if not project.may_go_on():
            return
        places = [*places, *[places[-1]] * subshells][: subshells + 1]
        place = places[-1]
        words = [_expanded(word, place) for word in written]
        assigned = [_ASSIGNMENT.fullmatch(unquoted(word)) for word in words if word != "export"]
        yield from _tested_by_output(" ".join(words), script, place, advisory)
        if words[0] in ("cd", "pushd", "popd"):
            folder = unquoted(words[1]) if len(words) == 2 else "$"
            places[-1] = place.inside(folder).unless("" if subshells or advisory != CONDITIONAL else advisory)
        elif all(assigned):
            values = {m[1]: f"${{{m[1]}}}" if advisory == CONDITIONAL else m[2] for m in assigned if m}
            places[-1] = replace(place, variables={**place.variables, **values})
        elif not re.search(r"[$`]|^/|^\.\.|(?:^|/)-$", place.folder):
            yield from _in_command(project, words, place.unless(advisory))


def _expanded(word: str, place: Place) -> str:
    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return place.variables.get(name, "." if name == "PWD" else found[0])[:2000] if name else found[0]

    word = word.replace("$(go list ./...)", "./...")
    return re.sub(r"'[^']*'|\$(\w+)|\$\{(\w+)\}", value, word)


def _tested_by_output(line: str, script: str, place: Place, advisory: str) -> Iterator[Check]:
    """Find a tool such as gofmt in `test -z "$(gofmt -l .)"`, or in a script that goes on to `exit 1`."""
    for inner in _OUTPUT.findall(line):
        tested = not advisory and re.match(r"(?:test|\[\[?) -z |diff ", line)
        exits = re.match(r"test |\[|\w+=", line) and re.search(r"\bexit 1\b", script) and "grep" not in script
        check = _as_check(inner.split(), place.unless("" if tested or exits else IGNORED), by_output=True)
        if check and check.tool.exits_zero:
            yield check


def _in_command(project: Project, words: list[str], place: Place) -> Iterator[Check]:
    words, place = _without_launchers(words, place)
    if not words:
        return
    plain = [unquoted(word) for word in words]
    program, line = posixpath.basename(plain[0]), " ".join(plain)
    if installs := _INSTALLS.match(line):
        place.pins.update(versions.installed_by(project, line[installs.end() :].split(), place))
    elif toolchain := _RUSTUP.match(line):
        place.pins["rust"] = toolchain[1]
    elif _PLACES_FILE.fullmatch(line) and place.advisory != CONDITIONAL:
        place.preparation.append(f"(cd {shlex.quote(f'./{place.folder}')} && {line})")
    elif check := _as_check(words, place):
        yield check
    elif program in ("npm", "pnpm", "yarn", "bun"):
        yield from _in_package(project, words, place)
    elif program in ("run-s", "run-p", "npm-run-all"):
        for name in plain[1:]:
            yield from _in_package_script(project, name, [], place)
    elif program in ("make", "submake"):
        yield from _in_makefile(project, plain[1:], place)
    elif program in ("pre-commit", "pre_commit", "prek") and plain[1:2] == ["run"]:
        for script, inner in pre_commit.hooks(project, plain[2:], place):
            yield from in_script(project, script, inner)
    elif program in _TASK_RUNNERS:
        yield from _in_tasks(project, program, plain[1:], place)
    elif program in ("sh", "bash") and len(plain) > 2 and re.fullmatch(r"-\w*c", plain[1]):
        yield from in_script(project, plain[2], place)
    else:
        yield from _in_file(project, plain, place)


def _without_launchers(words: list[str], place: Place) -> tuple[list[str], Place]:
    """Take away what stands before the program, and keep the variables and versions that it sets."""
    launched, asked = False, []
    while words:
        plain = [unquoted(word) for word in words[:4]]
        if assignment := _ASSIGNMENT.fullmatch(plain[0]):
            place = replace(place, variables={**place.variables, assignment[1]: assignment[2]})
            words = words[1:]
        elif launcher := _LAUNCHER.match(" ".join([posixpath.basename(plain[0]), *plain[1:]])):
            words, launched = words[launcher[0].count(" ") :], True
            place = replace(place, isolated=place.isolated or bool(launcher["apart"]))
        elif launched and plain[0] in _FOLDER_OPTIONS and len(plain) > 1:
            words, place = words[2:], place.inside(plain[1])
        elif launched and plain[0].startswith("-"):
            has_value = _LAUNCHER_VALUES.fullmatch(plain[0])
            asked += plain[1:2] if has_value else plain[0].split("=", 1)[1:]
            words = words[2 if has_value else 1 :]
        else:
            break
    pins = versions.requested([*asked, *map(unquoted, words[:1])]) if launched else {}
    if launched and words:
        words = [re.sub(r"(?<=\w)(?:@|==).*", "", unquoted(words[0])), *words[1:]]
    if words[:1] == ["cargo"] and words[1:] and words[1].startswith("+"):
        words, pins = ["cargo", *words[2:]], {"rust": words[1][1:]}
    pins = {name: version for name, version in pins.items() if version}
    return words, replace(place, pins=place.pins | pins) if pins else place


def _as_check(words: list[str], place: Place, *, by_output: bool = False) -> Check | None:
    if not words or _CHECKS_NOTHING & set(words):
        return None
    # A variable before the program, as in `${PREFIX}ruff`, is its folder.
    line = " ".join([re.sub(r".*/|\$\{\w+\}", "", unquoted(words[0])), *words[1:]])
    for tool in TOOLS:
        if called := re.match(rf"(?:{tool.calls or tool.name})(?= |$)", line):
            return _check(tool, line[called.end() :], place, by_output)
    return None


def _check(tool: LintTool, arguments: str, place: Place, by_output: bool) -> Check:
    def option(pattern: str) -> re.Pattern[str]:
        return re.compile(rf" (?:{pattern or '(?!)'})(?= |$)")

    rewrites = bool(option(tool.fixes).search(arguments))
    rewrites |= tool.formats and not option(tool.checks).search(arguments)
    if rewrites and not place.in_hook:
        place = place.unless("the project runs it to rewrite files")
    if option(tool.lenient).search(arguments) or (tool.exits_zero and not by_output and not place.in_hook):
        place = place.unless(IGNORED)
    for pattern in (tool.fixes, tool.checks, tool.drop):
        arguments = option(pattern).sub("", arguments)
    if listed := _LISTED_FILES.search(arguments):
        arguments = arguments.replace(listed[0], FILES)
        place = replace(place, selection=Selection(include=("^" + translate(place.path(listed[1])),)))
    if tool.exits_zero and not re.search(r" [^-]", arguments):
        arguments += " ."
    unknown = re.search(r"[$`]\S*", re.sub(r"'[^']*'", "", arguments))
    return Check(
        tool=tool,
        arguments=arguments.removesuffix(" --").strip(),
        place=replace(place, pins=dict(place.pins), preparation=list(place.preparation)),
        rewrites=rewrites and not place.in_hook,
        blocked=f"its command depends on {unknown[0]}" if unknown else "",
    )


def _in_package(project: Project, words: list[str], place: Place) -> Iterator[Check]:
    manager, rest = unquoted(words[0]), words[1:]
    if any(_WORKSPACES.fullmatch(word) for word in rest[: rest.index("--") if "--" in rest else None]):
        return
    rest, place = _without_folder(rest, place)
    while rest and (rest[0] in ("run", "run-script") or rest[0].startswith("-")):
        rest = rest[1:]
    if not rest or (manager == "npm" and not {"run", "run-script", "test", "t"} & set(words)):
        return
    name, arguments = "test" if rest[0] == "t" else unquoted(rest[0]), rest[1:]
    if name not in package_scripts(project.read(place.path("package.json"))):
        yield from _in_command(project, rest[name == "exec" :], place) if manager != "npm" else ()
        return
    if "--" in arguments:
        arguments = arguments[arguments.index("--") + 1 :]
    elif manager == "npm":
        arguments = [word for word in arguments if not word.startswith("-")]
    hooks = manager == "npm" and "ignore-scripts" not in " ".join(
        [*words, project.read(place.path(".npmrc"))]
    )
    for each in (f"pre{name}", name, f"post{name}") if hooks else (name,):
        yield from _in_package_script(project, each, arguments if each == name else [], place)


def _in_package_script(project: Project, glob: str, arguments: list[str], place: Place) -> Iterator[Check]:
    for name, script in package_scripts(project.read(place.path("package.json"))).items():
        # To npm-run-all, `lint:*` does not match `lint:js:fix`.
        if fnmatchcase(name, glob) and ("**" in glob or name.count(":") == glob.count(":")):
            yield from in_script(project, " ".join([script, *arguments]), place)


def _without_folder(words: list[str], place: Place) -> tuple[list[str], Place]:
    for at, word in enumerate(words):
        option, joined, value = word.partition("=")
        if option in _FOLDER_OPTIONS and (joined or words[at + 1 :]):
            folder = unquoted(value if joined else words[at + 1])
            return [*words[:at], *words[at + (1 if joined else 2) :]], place.inside(folder)
    return words, place


def _in_makefile(project: Project, arguments: list[str], place: Place) -> Iterator[Check]:
    arguments, place = _without_folder(arguments, place)
    if {"-f", "--file", "-n", "--dry-run"} & set(arguments):
        return
    text = next(filter(None, [project.read(place.path(name)) for name in makefiles.MAKEFILES]), "")
    if "-i" in arguments or re.search(r"(?m)^\.(?:IGNORE|ONESHELL)", text):
        place = place.unless(IGNORED)
    targets = {word for word in arguments if not re.fullmatch(r"-.*|.*=.*|\d+", word)} or {""}
    text = "\n".join([_plain_makefile(text), *(word for word in arguments if _ASSIGNMENT.fullmatch(word))])
    advisory = ""
    for line in "\n".join(makefiles.recipes(text, targets)).split("\n"):
        if re.match(r"ifn?(?:eq|def)\b", line):
            advisory = CONDITIONAL
        else:
            yield from in_script(project, line.replace("$$", "$"), place.unless(advisory))
            advisory = ""


def _plain_makefile(text: str) -> str:
    """Spell out what `makefiles.recipes` would lose: ignored errors, how make calls itself, and `+=`."""
    text = re.sub(r"(?m)^\t[@+]*-(.*)", r"\t\1 || true", text.replace("\\\n", " "))
    text = re.sub(r"\$[({]MAKE[)}]|(?<![\w./-])make(?= )", "submake", text)
    assignment = re.compile(r"(?m)^(?:export +)?(\w+) *[:?+]*=.*")
    names = assignment.findall(text)
    return assignment.sub(lambda found: found[0] if names.count(found[1]) == 1 else "", text)


def _in_tasks(project: Project, runner: str, arguments: list[str], place: Place) -> Iterator[Check]:
    for task in _TASK_RUNNERS[runner](
        arguments, place.variables, lambda name: project.read(place.path(name))
    ):
        pins = versions.installed_by(project, task.requirements.split(), place)
        inner = replace(place, pins=pins, isolated=task.isolated).inside(task.folder).unless(task.advisory)
        for command in task.commands:
            yield from in_script(project, command, inner)


def _in_file(project: Project, words: list[str], place: Place) -> Iterator[Check]:
    by_shell = words[0] in ("sh", "bash")
    name = next((word for word in words[by_shell:] if not word.startswith("-")), "")
    text = project.read(place.path(name)) if by_shell or "/" in name else ""
    first = text.partition("\n")[0]
    if text and (by_shell or name.endswith(".sh") or re.match(r"#!.*\b(?:ba|da|z)?sh\b", first)):
        options = "-e" if re.search(r" -\w*e", " ".join(words) if by_shell else first) else ""
        text = _OWN_FOLDER.sub(lambda _: posixpath.dirname(name) or ".", text)
        given = shlex.join(words[words.index(name) + 1 :])
        yield from in_script(project, text.replace('"$@"', given), place, options)
