from langchain_core.messages import HumanMessage

from doggedly.base.secrets import Secrets, mask_of
from doggedly.runtime.masking import MaskedRecords
from doggedly.runtime.run import Run
from doggedly.runtime.storage import events


async def test_a_key_is_masked_in_prompts_unless_the_user_has_written_it(backend):
    found, written = "ghp_q8w7e6r5t4y3u2i1o0", "ghp_a1s2d3f4g5h6j7k8l9"
    await backend.database.write(lambda sql: events.add(sql, "a", "reply", f"Test with {written}."))
    run = Run(id="a", agent="build", status="running")
    records = MaskedRecords(backend.database, None, run, Secrets(variables={}), by_shape=True)
    conversation = await records.extend(None, [HumanMessage(f"{found} {written}")])
    assert conversation.messages[0].text == f"{mask_of(found)} {written}"
