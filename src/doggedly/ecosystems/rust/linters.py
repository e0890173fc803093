"""Clippy and rustfmt. A project pins them by its toolchain."""

from doggedly.ecosystems.common.linter import Action, Linters, LintTool

_TOOLCHAIN = Action(package="rust", version="{toolchain|}")

LINTERS = Linters(
    tools=[
        LintTool(
            "cargo fmt",
            [".rs"],
            package="rust",
            version="cargo fmt --version >/dev/null && rustc --version",
            in_toolchain=True,
            files=["rustfmt.toml", ".rustfmt.toml"],
            section=r"^\[(?:package|workspace)\]",
            default="--all",
            hooks={"fmt": "cargo fmt --", "rustfmt": "cargo fmt --"},
            drop=r"-v|--verbose|-q|--quiet|--color[= ]\S+",
            checks="--check",
            check="--check",
        ),
        LintTool(
            "cargo clippy",
            [".rs"],
            package="rust",
            version="cargo clippy --version >/dev/null && rustc --version",
            in_toolchain=True,
            reads_packages=True,
            files=["clippy.toml", ".clippy.toml"],
            default="",
            add="--message-format short",
            drop=r"--message-format[= ]\S+|-v|--verbose",
            fixes="--fix|--allow-dirty|--allow-staged",
        ),
    ],
    manifests=["Cargo.toml"],
    pins={
        "rust-toolchain.toml": r"""^(?:channel) *= *["'](?P<rust>.+)["']""",
        "rust-toolchain": r"""^(?:channel *= *["'])?(?P<rust>\w[\w.-]*)["']?$""",
    },
    actions={
        "dtolnay/rust-toolchain": Action(package="rust", version="{toolchain|@}"),
        "actions-rs/toolchain": _TOOLCHAIN,
        "actions-rust-lang/setup-rust-toolchain": _TOOLCHAIN,
        "actions-rs/cargo": Action("cargo {command|} {args|}", "rust", "{toolchain|}"),
    },
    variables="RUSTFLAGS",
    missing="can't find crate for|requires rustc",
)
