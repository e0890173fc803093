"""Go's linters and its formatter."""

from doggedly.ecosystems.common.linter import Action, Linters, LintTool

LINTERS = Linters(
    tools=[
        LintTool(
            "gofmt",
            [".go"],
            calls=r"gofmt|go fmt(?: \./\.\.\.)?",
            package="go",
            version="go version",
            in_toolchain=True,
            section="^module ",
            hooks={"go-fmt": "gofmt -w", "gofmt": "gofmt -w"},
            fixes="-w",
            checks="-l|-d",
            check="-l",
            write="-w",
            exits_zero=True,
        ),
        LintTool(
            "go vet",
            [".go"],
            version="go version",
            in_toolchain=True,
            reads_packages=True,
            default=None,
            drop="-v",
        ),
        LintTool(
            "staticcheck",
            [".go"],
            version="staticcheck -version",
            reads_packages=True,
            files=["staticcheck.conf"],
            default="./...",
            drop=r"-f[= ]\S+",
        ),
        LintTool(
            "golangci-lint run",
            [".go"],
            reads_packages=True,
            files=[".golangci.*"],
            default="",
            add="--max-same-issues 0 --max-issues-per-linter 0",
            drop=r"--out-format[= ]\S+|-v|--verbose",
            fixes="--fix",
            lenient=r"--issues-exit-code[= ]0|-n|--new\S*",
        ),
    ],
    manifests=["go.mod"],
    pins={"go.mod": r"^(?:require)?\s+(\S+/\S+) (v\S+)"},
    actions={
        "actions/setup-go": Action(package="go", version="{go-version|}"),
        "golangci/golangci-lint-action": Action(
            "cd {working-directory|.} && golangci-lint run {args|}", "golangci-lint"
        ),
        "dominikh/staticcheck-action": Action(
            "cd {working-directory|.} && staticcheck -checks {checks|inherit} -tags={build-tags|} ./...",
            "staticcheck",
        ),
    },
    variables="GOFLAGS|GOOS|GOARCH|GOEXPERIMENT|CGO_ENABLED",
    missing="is not in (?:GOROOT|std)|requires go ?>?=? ?1|module requires Go",
)
