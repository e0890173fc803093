import pytest

import doggedly
from doggedly.testing import ScriptedModel


@pytest.mark.parametrize("script", ["Hello.", {"writer": "Hello."}, {"router": {"route": "refund"}}, None])
def test_a_reply_in_place_of_a_list_is_refused(script):
    with pytest.raises(doggedly.DoggedlyError, match="lists of replies"):
        ScriptedModel(script)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ([], "no reply left for the assistant"),
        ([7], "gave 7"),
        (lambda _: None, "gave None"),
        ([[]], "gave []"),
    ],
)
def test_a_call_without_a_usable_reply_interrupts_the_run(script, reason):
    run = doggedly.run("ask", {"question": "Why?"}, model=ScriptedModel(script))
    assert run.status == "interrupted"
    assert reason in run.reason
