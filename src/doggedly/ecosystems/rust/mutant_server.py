"""Building Rust's mutants in together, and replaying the test programs of `cargo test`."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from doggedly.ecosystems.common import compiled_mutants as compiled
from doggedly.ecosystems.common.compiled_mutants import Choice, CompiledMutants, Copy, Ran
from doggedly.ecosystems.common.mutant_server import Edit, Trial
from doggedly.ecosystems.common.runner import Parsed, Results
from doggedly.ecosystems.common.tree import Node
from doggedly.ecosystems.rust import nodes, report
from doggedly.ecosystems.rust.language import Rust

# It suits every edition and `no_std`, is not unsafe, and allocates nothing.
_SWITCH = """{{
    #[allow(unused_extern_crates)]
    extern crate std as real;
    static KNOWN: real::sync::atomic::AtomicUsize = real::sync::atomic::AtomicUsize::new(0);
    let order = real::sync::atomic::Ordering::Relaxed;
    if KNOWN.load(order) == 0 {{
        let size = real::fs::metadata({switch}).map(|file| file.len());
        if size.is_err() {{ let _unused = real::fs::create_dir({early}); }}
        KNOWN.store(size.unwrap_or(0) as usize + 1, order);
    }}
    KNOWN.load(order) - 1
}}
"""
# Any other attribute may be a macro that rewrites the body, which it could not see in another file.
_INERT = {
    *("inline", "cold", "must_use", "doc", "deprecated", "track_caller", "no_mangle", "cfg", "cfg_attr"),
    *("allow", "warn", "deny", "forbid", "expect", "skip", "macro_use", "automatically_derived"),
}
_DOCS, _LIST, _ONE = "documentation", "documentation list", "documentation test"
_RECORDED = re.compile(r"(?m)^---- (.+) stdout ----\n(?:(?!---- ).*\n){0,20}?@recorded (\d+)$")
_PLACE = re.compile(r"(?<=panicked at )[^\n]*\.doggedly(\d+)\.rs")


class RustMutants(CompiledMutants):
    suffix = ".rs"
    fault = '"level":"error"'
    # Before 1.89, Cargo gives rustdoc no runner, so documentation tests are left to separate runs.
    recording = (
        rf"""{compiled.NEW_CALL}; version=$(rustc -vV)
export "CARGO_TARGET_$(echo "$version" | sed -n 's/^host: //p' | tr a-z.- A-Z__)_RUNNER={compiled.RECORDER}"
[ "$(echo "$version" | sed -n 's/^release: 1\.\([0-9]*\).*/\1/p')" -ge 89 ] || export RUSTDOC=true
echo @call >>"$here/report" """,
        f"""{compiled.RECORD}sed -n '/^@call$/h; /^@call$/!H; ${{g;p;}}' "$here/report" |
  sed -n '/^ *Doc-tests /,$p' >"$here/records/list$$"
record '{_LIST}' cat "$here/records/list$$"; status=0""",
    )
    # A documentation test fails here on purpose, so that rustdoc's report tells its name. From edition 2024,
    # most are one program that lists its own results, and starts itself for each, unless it has a runner.
    # The shell drops variables with a `-` in their names.
    recorder = rf"""program=$1; shift
source=$(grep -F "/${{program##*/}}\"" "$here/report" | sed -n '$s/.*"src_path":"\([^"]*\)".*/\1/p')
if [ -n "$source" ]; then
  set -- "$program" "$@"
  while IFS= read -r variable; do [ -z "$variable" ] || set -- env "$variable" "$@"; done <<END
$(tr '\0' '\n' </proc/$$/environ | grep '^CARGO_BIN_EXE_[^=]*-')
END
  record "${{source#"$root"/}}" "$@"; exit
fi
cp "$program" "$here/records/$$.program"; program=$here/records/$$.program
if grep -q RUSTDOC_DOCTEST_BIN_PATH "$program"; then
  export RUSTDOC_DOCTEST_BIN_PATH=$program; record '{_DOCS}' "$program" "$@"; exit
fi
record '{_ONE}' "$program" "$@"; echo "@recorded $$" >&2; exit 101"""
    # A program runs to its end, since it tells why tests failed only then.
    functions = r"""
run() { (replay "$1"); }
has_caught() { grep -q '^test result: ' "$here/output" && grep -q '^assertion ' "$here/output"; }
stops_at_timeout() { true; }
"""

    def suits_project(self) -> bool:
        """A build that a test starts may keep what the code of one mutant made, for the next."""
        settings = [file for file in self.sources if file.endswith(".cargo/config.toml")]
        return not (
            re.search(r"nextest|--exact|--target\b|_RUNNER|RUSTDOC\b", self.settings)
            or any(file.endswith(".cargo/config") for file in self.job.files)
            or self.mentions(r"\b(?:runner|target) *=", settings)
            or self.mentions(
                r'\((?:"cargo"|"CARGO")\)|\b(?:trybuild|compiletest_rs|ui_test|escargot|macrotest)\b'
            )
        )

    @cached_property
    def _denies_unused(self) -> bool:
        unused = "(?:warnings|unused|dead_code)"
        lints = rf'(?:deny|forbid|expect)\([^)]*{unused}|{unused}.*"(?:deny|forbid)"'
        flags = r"[\s=\"'](?:-D|-F|--deny|--forbid)"
        settings = [file for file in self.sources if file.endswith(".toml")]
        return (
            self.mentions(lints)
            or self.mentions(flags, settings)
            or bool(re.search(f"{flags}|(?m:^RUSTFLAGS$)", self.settings))
        )

    @cached_property
    def _sees_lines(self) -> bool:
        return self.mentions(r"\bline!|Location::caller|\.location\(\)|Backtrace")

    def body_for(self, edit: Edit) -> Node | None:
        bodies = compiled.bodies_around(Rust().sound_root(edit.source), edit, "function_item")
        if not bodies:
            return None
        function = bodies[0].parent
        marks = (mark for item in (function, *function.ancestors()) for mark in nodes.attributes(item))
        is_unsafe_to_copy = (
            function.child("function_modifiers").child("const")
            or any(function["return_type"].find("abstract_type"))  # each copy may have a type of its own
            or not _INERT.issuperset(map(nodes.attribute_name, marks))
            # The old body may leave something unused that the other copies use.
            or (edit.mutant.kind == "undo" and self._denies_unused)
            or (compiled.moves_lines(edit) and self._sees_lines)
        )
        return None if is_unsafe_to_copy else bodies[0]

    def _path(self, name: str) -> str:
        return f'r##"{self.job.exchange / name}"##'

    def install(self) -> None:
        """Each copy is a file in which the body has its real line and column."""
        text = _SWITCH.format(switch=self._path(compiled.SWITCH), early=self._path(compiled.EARLY))
        (self.job.exchange / "switch.rs").write_text(text, encoding="utf-8")
        for choice in self.choices.values():
            line, column = choice.position(choice.body.start)
            for copy in _copies(choice):
                text = "\n" * (line - 1) + " " * (column - 1) + copy.text
                (self.job.exchange / _file_of(copy.number)).write_bytes(text.encode())

    def switched(self, choice: Choice, original: str) -> str:
        arms = "".join(
            f"{'_' if number == choice.original else number} => include!({self._path(_file_of(number))}), "
            for number, _ in _copies(choice)
        )
        gap = "\n" * original.count("\n")
        return f"{{ match include!({self._path('switch.rs')}) {{ {arms}}}{gap}}}"

    def select(self, tests: Sequence[str]) -> Iterator[tuple[list[str], str]]:
        """Programs keep Cargo's order, since an endless loop hides those after it."""
        in_programs = [test for test in tests if report.target_option(test) != "--doc"]
        if names := report.exact_names(in_programs):
            yield sorted({test.partition("::")[0] for test in in_programs}), f"--exact {names}"
        elif in_programs:
            yield [], ""
            return
        if len(in_programs) < len(tests):
            yield [_DOCS, _LIST, _ONE], ""

    def parse(self, trial: Trial, root: str, programs: Sequence[Ran]) -> Parsed | None:
        results = Results(root)
        parsed = Parsed(results=results.by_id)
        files = {str(copy.number): each.file for each in self.choices.values() for copy in _copies(each)}
        singles: dict[str, Ran] = {}
        for program in programs:
            if "has overflowed its stack" in program.output:  # the copies make each frame larger
                return None
            output = _PLACE.sub(lambda found: files.get(found[1], ""), program.output)
            if program.label == _ONE:
                singles[program.record] = program._replace(output=output)
                continue
            if program.label == _LIST:
                output = _documentation(output, singles)
            file = "" if program.label in (_DOCS, _LIST) else program.label
            report.add_binary(results, parsed, file, output.split("\n"))
            # Those that are left should panic, and so had no name in the report.
            if program.label == _LIST and any(each.status != 101 for each in singles.values()):
                return None
        edited = {trial.edit.file: trial.edit.mutant.applied(trial.edit.source)} if trial.edit else {}
        report.locate(self.job, parsed.results, (self.sources | edited).get)
        return parsed


def _file_of(number: int) -> str:
    return f"copy.doggedly{number}.rs"


def _copies(choice: Choice) -> list[Copy]:
    return [*choice.mutants, Copy(choice.original, choice.body.text)]


def _documentation(listed: str, singles: dict[str, Ran]) -> str:
    """Turn rustdoc's report of the build into that of a trial. This takes the runs out of `singles`."""
    records = dict(_RECORDED.findall(listed))
    lines, failures = [], []
    for found in filter(None, map(report.TEST.match, listed.split("\n"))):
        if (ran := singles.pop(records.get(found[1], ""), None)) is None:
            lines.append(found[0])
        else:
            lines.append(f"test {found[1]} ... {'FAILED' if ran.status else 'ok'}")
            failures.append(f"---- {found[1]} stdout ----\n{ran.output}")
    return "\n".join([*lines, "failures:", *failures])
