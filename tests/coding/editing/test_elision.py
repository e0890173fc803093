import pytest

from doggedly.base.errors import ToolError
from doggedly.coding.editing.edits import refuse_elision

OLD = "def save(path):\n    old = read(path)\n    check(old)\n    log(old)\n    write(path)\n"
COMMENTS = ["# keep the original content", "# keep existing logic unchanged", "# the other tests go here"]


@pytest.mark.parametrize("comment", COMMENTS)
def test_a_comment_that_replaces_nothing_is_applied(comment):
    assert refuse_elision(OLD, OLD.replace("    old =", f"    {comment}\n    old =")) is None


@pytest.mark.parametrize(
    "new",
    [
        OLD.replace("old = read(path)", "# keep the original content\n    old = read(path, 'rb')"),
        OLD.replace("read(path)", "read(path)  # keep the original content"),
        OLD.replace("    old =", "    # keep the original content\n    old =").replace("    log(old)\n", ""),
    ],
)
def test_a_comment_about_a_line_is_applied_beside_other_changes(new):
    assert refuse_elision(OLD, new) is None


@pytest.mark.parametrize("comment", COMMENTS)
def test_the_same_comment_is_refused_where_code_has_gone(comment):
    longer = f"import a\nimport b\nimport c\ndef save(path):\n    {comment}\n    write(path)\n"
    with pytest.raises(ToolError, match="stands in for code"):
        refuse_elision(OLD, longer)
