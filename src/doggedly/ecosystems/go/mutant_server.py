"""Building Go's mutants in together, and replaying the test programs of `go test`."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence

from doggedly.base.text import Json
from doggedly.ecosystems.common import compiled_mutants as compiled
from doggedly.ecosystems.common import tree
from doggedly.ecosystems.common.compiled_mutants import Choice, CompiledMutants, Copy, Ran
from doggedly.ecosystems.common.mutant_server import Edit, Trial
from doggedly.ecosystems.common.runner import Job, Parsed, Results
from doggedly.ecosystems.common.tree import Node
from doggedly.ecosystems.go import report
from doggedly.ecosystems.go.language import FUNCTIONS, Go, names

_PACKAGE = "_doggedly"
"""The switch is a package, since a variable would change the order of initialisers. `./...` skips `_`."""
_SWITCH = """package doggedly

import "os"

var Mutant = func() int64 {{
	if file, err := os.Stat({switch}); err == nil {{
		return file.Size()
	}}
	os.Mkdir({early}, 0700)
	return 0
}}()
"""
_MARKER = re.compile(r"\x16?\s*(?:=== (RUN|CONT|NAME|PAUSE) *(\S*)|--- (PASS|FAIL|SKIP): (\S+) \(.*)")
_FEW = 100


class GoMutants(CompiledMutants):
    suffix = ".go"
    fault = r"\.doggedly[0-9]+\.go:[0-9]"
    # Once the switch is there, it is a test that calls go.
    recording = f"""if [ "$1" = test ] && [ ! -e "$here/{compiled.SWITCH}" ]; then
  {compiled.NEW_CALL}; export GOTMPDIR="$here/records"
  shift; set -- test -exec={compiled.RECORDER} -work "$@"
fi"""
    recorder = 'unset GOTMPDIR; folder=$(pwd -P); record ".${folder#"$root"}" "$@"'
    # Not -failfast: a failed subtest counts only if its family does not go on to panic.
    # Packages run side by side, so one may catch a mutant on which another never ends.
    functions = r"""
run() {
  if [ -z "$stops" ]; then replay "$1" | cat; return; fi
  replay "$1" | {
    sed '/--- FAIL: [^/]* (/,${/=== RUN  *[^/]*$/{s/.*/@cut/;q;};}'
    [ -s "$here/status" ] || { read -r pid <"$here/pid"; kill -9 "$pid"; }
  }
}
has_caught() {
  grep -qx @cut "$here/output" ||
    { grep -q -e '--- FAIL: ' "$here/output" && ! grep -qE '^(panic|fatal error): ' "$here/output"; }
}
stops_at_timeout() { [ "$again" = 0 ]; }
"""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._tests = report.test_files(job)
        self._packages = report.import_paths(job, self.sources)
        self._labels = {name: posixpath.dirname(f"./{file}") for file, name in self._packages.items()}
        self._names = {label: name for name, label in self._labels.items()}

    def suits_project(self) -> bool:
        """A trial's own `-run` would override one that picks subtests, or that tells two calls apart."""
        has_filters = "-run" in self.settings and self.settings.count("go test") > 1
        return not has_filters and not re.search(r"-exec\b|-run[= ]\S*/|GOTMPDIR|-overlay", self.settings)

    def _sees_lines(self, file: str) -> bool:
        code = (other for other in self.sources if not report.is_test(other))
        place = rf"{re.escape(posixpath.basename(file))}:\d"
        return self.mentions(r"runtime\.Callers?\(", code) or self.mentions(place)

    def body_for(self, edit: Edit) -> Node | None:
        root = Go().sound_root(edit.source)
        if edit.file not in self._packages or re.search(r"(?m)^//line |/\*line ", edit.source):
            return None
        if edit.mutant.kind == "undo" and _orphans_import(root, edit):
            return None
        if compiled.moves_lines(edit) and self._sees_lines(edit.file):
            return None
        return next(reversed(compiled.bodies_around(root, edit, *FUNCTIONS)), None)

    def install(self) -> None:
        switch, early = (str(self.job.exchange / name) for name in (compiled.SWITCH, compiled.EARLY))
        text = _SWITCH.format(switch=_literal(switch), early=_literal(early))
        for folder in {(self.job.tree / file).parent / _PACKAGE for file, _ in self.choices}:
            folder.mkdir()
            (folder / "switch.go").write_text(text, encoding="utf-8")

    def additions(self, choice: Choice) -> list[tree.Edit]:
        end = choice.body.inside("source_file").child("package_clause").end
        return [(end, end, f'; import doggedly_ "{self._packages[choice.file]}/{_PACKAGE}"')]

    def switched(self, choice: Choice, original: str) -> str:
        """The copies are blocks and not closures, so that `defer` and `recover` keep their meaning."""
        name, body = posixpath.basename(choice.file), choice.body

        def placed(copy: Copy) -> str:
            line, column = choice.position(body.start)
            return f"/*line {name[:-3]}.doggedly{copy.number}.go:{line}:{column}*/{_as_block(body, copy)}"

        mutants = "".join(
            f"if doggedly_.Mutant == {copy.number} {placed(copy)} else " for copy in choice.mutants
        )
        line, column = choice.position(body.end)
        return f"{{ {mutants}{placed(Copy(choice.original, original))} }}/*line {name}:{line}:{column}*/"

    def select(self, tests: Sequence[str]) -> Iterator[tuple[list[str], str]]:
        """Tests keep their order within a package, since a panic hides those after it."""
        selected = report.selection(tests)
        everywhere = [name for each in selected.values() for name in each]
        for package, own in selected.items():
            pattern = report.run_pattern(everywhere if len(everywhere) < _FEW else own)
            yield [self._labels.get(package, "?")], pattern and f"-test.run={pattern}"

    def parse(self, trial: Trial, root: str, programs: Sequence[Ran]) -> Parsed | None:
        stream = report.Stream(Results(root), self._tests)
        for program in programs:
            for event in _events(program):
                stream.event(event | {"Package": self._names.get(program.label, "")})
        stream.mark_crashes()
        results = stream.results.by_id
        # A longer function is inlined less, so more of its values may be allocated.
        files = {each["file"] for each in results.values() if each["status"] == "failed"}
        counts = self.mentions(r"AllocsPerRun|ReadMemStats", files.intersection(self.sources))
        return None if counts else Parsed(results=results)


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _orphans_import(root: Node, edit: Edit) -> bool:
    """Tell whether the edit may remove the last use of a package, which only the other copies would hide."""
    if any(spec["name"].text == "." for spec in root.find("import_spec")):
        return True
    old, new = (
        {node.first.text for node in each.find("selector_expression", "qualified_type")}
        for each in (root, Go().root(edit.mutant.applied(edit.source)))
    )
    imports = " ".join(node.text for node in root.parts if node.type == "import_declaration")
    return any(name in imports.replace("-", "") for name in old - new)


def _as_block(body: Node, copy: Copy) -> str:
    """Make a function's body mean the same as an inner block, beside other copies."""
    function, head = body.parent, "func f() "
    lists = function.all("receiver", "parameters", "result")
    own = {
        name.text
        for each in lists
        if each.type == "parameter_list"
        for part in each.parts
        for name in names(part)
    }
    block = Go().root(head + copy.text).first["body"]
    edits = [(label.end, label.end, f"_{copy.number}") for label in block.find("label_name")]
    for statement in block.find("short_var_declaration"):
        # At the top of a body, `:=` assigns to a parameter or a result. In a block it would hide it.
        scope = next(
            up for up in statement.ancestors() if up.type not in ("statement_list", "labeled_statement")
        )
        for name in statement["left"].parts if scope is block else ():
            if name.text in own and name.text != "_":
                stand_in = f"doggedly_{name.start}"
                edits.append((name.start, name.end, stand_in))
                edits.append((statement.end, statement.end, f"; {name.text} = {stand_in}"))
    return tree.edited(head + copy.text, edits).removeprefix(head)


def _events(program: Ran) -> Iterator[Json]:
    """Do the work of `go tool test2json`, which newer versions of Go would have to build first."""
    is_marked, test = "\x16" in program.output, ""  # from Go 1.20, so that a test's own output is no result
    for line in program.output.replace("\x16", "\n\x16").split("\n"):
        found = _MARKER.fullmatch(line) if line.startswith("\x16") or not is_marked else None
        if not found:
            yield {"Action": "output", "Test": test, "Output": line}
        else:
            test = found[2] or found[4] or ""
            yield {"Action": (found[1] or found[3]).lower(), "Test": test}
    if program.status not in (0, 137) and compiled.CUT not in program.output:
        yield {"Action": "fail"}
