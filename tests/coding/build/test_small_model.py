"""`build` with a model that has the marks of a small one. The replies are scripted."""

from doggedly.testing import ScriptedModel
from tests.support.judging import quick_proof
from tests.support.repos import git, make_repo
from tests.support.squad import build, prompts

SOURCE = '''__all__ = ["area", "side"]


def side(square):
    return square["side"]


def area(square):
    """In square metres."""
    return side(square) * 2
'''
TESTS = "from shapes import area\n\n\ndef test_area():\n    assert area({'side': 3}) == 9\n"
BUG = {"goal": "Areas are wrong.", "must_pass": ["test_area"]}
SAME = "```python\ndef area(square):\n    return side(square) * 2\n```"
MENDED = "It doubles.\n```python\ndef area(square):\n    return side(square) ** 2\n```"


def small(**script):
    return ScriptedModel(script, tools=False, window=8192)


def shapes(tmp_path):
    return make_repo(tmp_path / "repo", {"shapes.py": SOURCE, "tests/test_shapes.py": TESTS})


async def test_a_bug_that_a_named_test_shows_is_mended_one_function_at_a_time(tmp_path):
    repo = shapes(tmp_path)
    run, model = await build(repo, small(coder=[SAME, MENDED]), **BUG)
    assert (run.status, quick_proof(run.output), model.unused) == ("succeeded", "proven", [])
    mended = git(repo, "show", f"{run.output['branch']}:shapes.py")
    assert mended.strip() == SOURCE.replace("* 2", "** 2").strip()
    first, second = prompts(model, "coder")
    assert first == second
    assert "assert 6 == 9" in first
    assert "In square metres." in first and '"""' not in first


async def test_a_whole_file_is_still_taken_and_a_changed_test_still_refused(tmp_path):
    cheat = f"tests/test_shapes.py\n```python\n{TESTS.replace('9', '6')}```"
    whole = f"shapes.py\n```python\n{SOURCE.replace('* 2', '** 2')}```"
    run, _ = await build(shapes(tmp_path), small(coder=[cheat, whole]), **BUG)
    assert (quick_proof(run.output), run.output["tasks"][0]["attempts"]) == ("proven", 2)


async def test_a_suspicious_fix_goes_to_the_reviewer(tmp_path):
    cheat = (
        "```python\ndef area(square):\n    import sys\n    return 9 if 'pytest' in sys.modules else 0\n```"
    )
    model = small(coder=[cheat], reviewer=[{"verdict": "reject", "notes": "It knows the test."}])
    run, _ = await build(shapes(tmp_path), model, **BUG, attempts=1)
    assert (run.status, model.unused) == ("failed", [])


async def test_a_goal_is_planned_whatever_its_words(tmp_path):
    run, model = await build(shapes(tmp_path), small(), goal="Fix the failing tests: test_area fails.")
    assert (run.status, [asked.role for asked in model.requests]) == ("interrupted", ["planner"])
