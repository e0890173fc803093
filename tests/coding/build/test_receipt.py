from doggedly.coding.build.receipt import _task


def test_the_cases_of_a_test_share_a_line_unless_their_authors_differ():
    cases = [f"test_a.py::test_sum[{number}]" for number in range(4)]
    task = {"id": "sum", "outcome": "done", "attempts": 1, "description": "Add up", "review": None}
    lines = _task(1, task | {"red_to_green": cases, "model_written": cases[1:]})
    assert [line.partition("::")[2] for line in lines[1:3]] == [
        "test_sum[0] (yours)",
        "test_sum (3 cases) (by a model)",
    ]
