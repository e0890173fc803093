"""Whether a line of a receipt names the place of a case's fault."""

import re

_RANGES = r":(\d+(?:-\d+)?(?:,\d+(?:-\d+)?)*)"


def span(case):
    """The line numbers of the function or test: after the change, or before it if the change removes it."""
    file, _, name = case.place.partition(":")
    name = re.escape(name)
    definition = re.compile(
        rf'\b(?:def|function|func|fn) (?:\(.*?\) )?{name}[(<]|^ +{name}\(.*{{$|\("{name}",'
    )
    for files in (case.changed, case.base):
        lines = files.get(file, "").split("\n")
        for start, line in enumerate(lines):
            if definition.search(line):
                return range(start + 1, _end(lines, start) + 1)
    raise ValueError(f"{case.id}: there is no {case.place}.")


def _end(lines, start):
    def depth(line):
        return len(line) - len(line.lstrip())

    for number in range(start + 1, len(lines)):
        if lines[number].strip() and depth(lines[number]) <= depth(lines[start]):
            return number + lines[number].lstrip().startswith("}")
    return len(lines)


def names_place(line, case):
    """The line has the file, and either the name or a line number inside the function."""
    file, _, name = case.place.partition(":")
    if file in line and re.search(rf"(?<![\w/]){re.escape(name)}(?!\w)", line.replace(file, " ")):
        return True
    inside = span(case)
    for part in ",".join(re.findall(rf"(?<![\w/]){re.escape(file)}{_RANGES}", line)).split(","):
        first, _, last = part.partition("-")
        if first and int(first) < inside.stop and int(last or first) >= inside.start:
            return True
    return False
