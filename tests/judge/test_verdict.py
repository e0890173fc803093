from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.judge.verdict import EVIDENCE, Effect, Finding, Verdict

RANK = ["none", "checked", "proven"]


def verdict(*effects):
    kinds = [(kind, effect) for effect in effects for kind in (EVIDENCE if effect == "proves" else ["trial"])]
    return Verdict(findings=[Finding(*each, "shop.py", 3, "Look.") for each in kinds])


@pytest.mark.parametrize("lacking", sorted(EVIDENCE))
def test_proof_needs_every_kind_of_evidence(lacking):
    assert Verdict(findings=[Finding(kind, "proves") for kind in EVIDENCE - {lacking}]).proof == "checked"


@pytest.mark.parametrize(
    ("effects", "proof"),
    [
        ("", "checked"),
        ("proves", "proven"),
        ("proves flag unmeasured note", "proven"),
        ("proves unproven", "checked"),
        ("proves fails", "none"),
        ("voids", "none"),
    ],
)
def test_the_level_follows_from_the_effects(effects, proof):
    assert verdict(*effects.split()).proof == proof


@given(st.lists(st.sampled_from(get_args(Effect))), st.sampled_from(get_args(Effect)))
def test_only_evidence_raises_the_level(effects, added):
    assert added == "proves" or RANK.index(verdict(*effects, added).proof) <= RANK.index(
        verdict(*effects).proof
    )


def test_a_new_kind_of_finding_is_listed_by_its_effect():
    found = verdict("fails", "fails", "unproven", "flag", "unmeasured")
    output = found.to_json()
    assert output["regressions"] == {"shop.py:3": "Look.\nLook."} and found.failure == "shop.py:3: Look."
    assert output["gaps"] == output["flags"] == output["not_checked"] == ["shop.py:3: Look."]
