from hypothesis import given
from hypothesis import strategies as st

from doggedly.coding import workbench

lines = st.lists(st.text("ab [", max_size=60), min_size=1, max_size=40)


@given(lines, st.integers(200, 600))
def test_pages_fit_their_room_and_add_up_to_the_file(given_lines, room):
    text, seen = "\n".join(given_lines) + "\n", []
    while len(seen) < len(given_lines):
        page = workbench.format_file(text, len(seen) + 1, 0, room)
        shown = [given_lines[row] for row in page.rows]
        assert len(page.text) <= room and "\n".join(shown) in page.text and page.rows.start == len(seen)
        seen += shown
    assert seen == given_lines


@given(lines, lines)
def test_the_counts_of_a_diff_explain_the_new_length(old, new):
    heading = workbench.format_change("a", "\n".join(old) + "\n", "\n".join(new) + "\n").partition("\n")[0]
    added, removed = map(int, heading.removeprefix("Edited a (").rstrip(")").split())
    assert len(old) + added + removed == len(new)
