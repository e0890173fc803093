"""Source files that say in their comments what their coverage should be."""

EVERY_LINE = range(1, 200)


def marked(source):
    """`// R` ends a line that is run, and `// M` one that is missed."""
    lines = list(enumerate(source.splitlines(), 1))
    marks = {"run": "// R", "missed": "// M"}
    return {key: [number for number, line in lines if line.endswith(mark)] for key, mark in marks.items()}


def lines_only(coverage):
    """Leave out which tests ran each line."""
    files = {file: {key: each[key] for key in ("run", "missed")} for file, each in coverage["files"].items()}
    return coverage | {"files": files}
