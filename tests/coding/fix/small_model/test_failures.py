import pytest

from doggedly.coding.fix.small_model import failures

TESTS = """\
class TestOne:
    def test_cart(self):
        assert one()


class TestTwo:
    def test_cart(self):
        cart = Cart()
        assert rate() == 2
        assert cart.add(1)

        assert cart.total == 3
        assert cart.empty()
"""


def test_a_test_is_shown_up_to_its_failing_line_with_the_assertions_that_may_have_led_there():
    shown = failures.failing_test("t.py::TestTwo::test_cart", TESTS, "assert 2 == 3\nt.py:12 in test_cart: x")
    assert (
        shown == "def test_cart(self):\n    cart = Cart()\n    assert cart.add(1)\n    assert cart.total == 3"
    )


def test_without_its_frame_the_whole_test_of_the_right_class_is_shown():
    assert failures.failing_test("t.py::TestTwo::test_cart[a::b]", TESTS, "Error").endswith("cart.empty()")
    assert not failures.failing_test("t.py::test_generated", TESTS, "Error")


@pytest.mark.parametrize(
    ("first", "kept"), [("assert 'ab' == 'ac'", ""), ("assert 'a...b' == 'a...c'", "\n- ac\n+ ab")]
)
def test_a_difference_is_kept_only_where_the_values_were_shortened(first, kept):
    assert failures.error(f"{first}\n  \n  - ac\n  + ab\n  Use -v\nt.py:3 in test: x") == first + kept
