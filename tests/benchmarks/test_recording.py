import sys
from pathlib import Path

import pytest

from benchmarks import recording


def test_a_missed_target_is_shown_and_kept_with_its_header(tmp_path, capsys):
    file = tmp_path / "results" / "speed.txt"
    script = "import sys; print('3 s'); sys.exit('MISSED')"

    assert recording.record([sys.executable, "-c", script], file) == 1

    header, _, output = file.read_text().partition("\n\n")
    facts = dict(line.split(": ", 1) for line in header.splitlines())
    assert output == capsys.readouterr().out == "3 s\nMISSED\n"
    assert facts["Command"].startswith("python -c ")
    assert facts["Exit code"] == "1"
    assert all(facts[name] for name in ("Date", "Commit", "CPU", "Cores available", "Load average", "Python"))


def test_a_command_that_cannot_start_leaves_the_earlier_results(tmp_path):
    file = tmp_path / "speed.txt"
    file.write_text("earlier")

    with pytest.raises(FileNotFoundError):
        recording.record([str(tmp_path / "missing")], file)

    assert file.read_text() == "earlier"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (f"{recording.CHECKOUT}/src/a.py:3", "<checkout>/src/a.py:3"),
        (f"in {Path.home()}/.cache.", "in <home>/.cache."),
        ("sqlite:///tmp/run/db", "sqlite://<tmp>/run/db"),
        ("--data=/srv/sets/problems.jsonl", "--data=<folder>/problems.jsonl"),
        ("3/4 of src/tmp/a and /tmpfs", "3/4 of src/tmp/a and /tmpfs"),
    ],
)
def test_local_folders_become_neutral_words(text, kept):
    assert recording.without_local_paths(text, ["run", "--data=/srv/sets/problems.jsonl"]) == kept
