"""The linters, type checkers and formatters of JavaScript and TypeScript."""

from doggedly.ecosystems.common.linter import Action, Linters, LintTool

_SOURCE = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_COMPONENTS = (*_SOURCE, ".vue", ".svelte", ".astro")
_DATA = (".json", ".jsonc", ".css", ".scss", ".less", ".md", ".mdx", ".yaml", ".yml", ".html", ".graphql")
_TSCONFIG = ["tsconfig.json", "tsconfig.*.json"]
_NAME = r"(?:@[\w.-]+/)?[\w.-]+"

LINTERS = Linters(
    tools=[
        LintTool(
            "prettier",
            (*_COMPONENTS, *_DATA),
            files=[".prettierrc*", "prettier.config.*", ".prettierignore"],
            section=r'"prettier"\s*:',
            default="--ignore-unknown __FILES__",
            hooks={"prettier": "prettier --write --ignore-unknown"},
            drop=r"--log-?level[= ]\S+",
            fixes="--write|-w",
            checks="--check|-c|--list-different|-l",
            check="--check",
            write="--write",
        ),
        LintTool(
            "eslint",
            (*_COMPONENTS, *_DATA),
            reads_packages=True,
            files=[".eslintrc*", "eslint.config.*", ".eslintignore"],
            section='"eslintConfig"',
            default=".",
            hooks={"eslint": "eslint"},
            drop=r"(?:--format|-f|--output-file|-o)[= ]\S+|--color",
            fixes="--fix",
        ),
        *(
            LintTool(
                f"biome {command}",
                (*_COMPONENTS, *_DATA),
                package="@biomejs/biome",
                files=["biome.json", "biome.jsonc"],
                default="." if command == "check" else None,
                hooks={f"biome-{command}": f"biome {command} --no-errors-on-unmatched"},
                add="--colors=off --max-diagnostics=1000",
                drop=r"--(?:reporter|colors|max-diagnostics)[= ]\S+",
                fixes="--write|--fix|--unsafe|--apply(?:-unsafe)?",
                lenient="--changed|--staged",
            )
            for command in ("check", "ci", "lint", "format")
        ),
        LintTool(
            "oxlint",
            _COMPONENTS,
            files=[".oxlintrc.json"],
            default="",
            hooks={"oxlint": "oxlint"},
            add="--format unix",
            drop=r"(?:--format|-f)[= ]\S+",
            fixes=r"--fix[\w-]*",
        ),
        LintTool("standard", _SOURCE, default=None, hooks={"standard": "standard"}, fixes="--fix"),
        LintTool("xo", _SOURCE, reads_packages=True, files=["xo.config.*"], default="", fixes="--fix"),
        LintTool(
            "tsc",
            (*_SOURCE, ".json"),
            package="typescript",
            reads_packages=True,
            files=_TSCONFIG,
            default="--noEmit",
            drop="--pretty(?: true| false)?",
        ),
        LintTool(
            "vue-tsc",
            (*_COMPONENTS, ".json"),
            # Its --version is TypeScript's.
            version="""node -p 'require("vue-tsc/package.json").version'""",
            reads_packages=True,
            files=_TSCONFIG,
            default=None,
            drop="--pretty(?: true| false)?",
        ),
        LintTool(
            "svelte-check",
            (*_COMPONENTS, ".json"),
            version="""node -p 'require("svelte-check/package.json").version'""",
            reads_packages=True,
            files=_TSCONFIG,
            default=None,
            add="--output human",
            drop=r"--output[= ]\S+",
        ),
    ],
    manifests=["package.json"],
    pins={
        "package-lock.json": rf'"node_modules/({_NAME})": \{{\s*"version": "(.+)"',
        "pnpm-lock.yaml": rf"^ +'?({_NAME})'?:\n +specifier: .*\n +version: ([\w.-]+)",
        "yarn.lock": rf'^"?({_NAME})@.*:\n +version:? "?([\w.-]+)',
        "bun.lock": rf'^ +"({_NAME})": \["\1@([\w.-]+)"',
        "package.json": rf'"(?!version")({_NAME})": *"([\^~<>=]*\d[^"]*)"',
    },
    actions={"biomejs/setup-biome": Action(package="@biomejs/biome")},
    variables="NODE_ENV|NODE_OPTIONS|ESLINT_USE_FLAT_CONFIG",
    missing=r"Cannot find (?:module|package) '[^.]|TS(?:7016|2688|6305)|ESLint couldn't find"
    r"|Failed to load plugin|resolve path to module '[^.]",
)
