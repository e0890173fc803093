import pytest

from doggedly.coding.fix import graph, nodes, routes


def state_with(history, *, attempts=9, ask_after=None, candidates=1, **more):
    """Each word is an attempt: its failure's fingerprint, or "ok"."""
    state = nodes.initial({"job": {"base": "base", "attempts": attempts, "ask_after": ask_after}})
    state["job"] = {"attempts": attempts, "ask_after": ask_after, "sample": False, "candidates": candidates}
    state["target"]["red"] = ["A", "B"]
    state["attempts"] = [
        {
            "commit": str(number),
            "failure": None if word == "ok" else word,
            "fingerprint": word,
            "failing": list(word),
            "by_model": True,
        }
        for number, word in enumerate(history.split())
    ]
    return state | more


@pytest.mark.parametrize(
    ("history", "more", "expected"),
    [
        ("", {}, "write"),
        ("A B C", {}, "write"),  # each failure is new: progress
        ("A ok", {}, "finish"),
        ("A A", {}, "diagnose"),
        ("A B A", {}, "diagnose"),  # going in circles
        ("A A", {"diagnosed": 2}, "write"),
        ("A A", {"attempts": 2}, "finish"),
        ("A", {"pending": True, "attempts": 1}, "check"),  # a person's edit is judged even at the cap
        ("A", {"dispute": "wrong"}, "hear_dispute"),
        ("A", {"dispute": "wrong", "attempts": 1}, "hear_dispute"),  # even after the last attempt
        ("A", {"green": True, "attempts": 1}, "review"),
        ("", {"request": {"kind": "settings"}, "pending": True}, "hear_request"),
        ("", {"unneeded": "It passes."}, "finish"),
        ("A", {"ask_after": 1}, "offer_tree"),
        ("A", {"ask_after": 1, "allowed": 1}, "write"),
        ("A", {"ask_after": 2}, "write"),
        ("", {"candidates": 3}, "candidate"),
        ("A", {"candidates": 3, "entries": {"1": {"number": 1, "outcome": "chosen"}}}, "choose"),
        ("", {"objection": "weak", "drafts": 2}, "write_tests"),
        ("", {"objection": "weak", "drafts": 3}, "finish"),
    ],
)
def test_next_step(history, more, expected):
    ends = graph.build().branches["decide"]["next_step"].ends
    assert ends[routes.next_step(state_with(history, **more))] == expected


@pytest.mark.parametrize(
    ("history", "more", "expected"),
    [
        ("A A", {}, "fresh"),
        ("A A A", {"remedies": ["fresh"], "authored": True}, "dispute"),
        ("A A A", {"remedies": ["fresh"]}, "replan"),  # the user's tests are not doubted
        ("AB AB AB", {"remedies": ["fresh"], "authored": True}, "replan"),  # nothing passes: doubt the code
        ("A A A", {"remedies": ["fresh", "dispute"], "authored": True, "disputes": 1}, "replan"),
        ("A A A A", {"remedies": ["fresh", "replan"]}, "give_up"),
    ],
)
def test_remedy(history, more, expected):
    assert routes.remedy(state_with(history, **more)) == expected
