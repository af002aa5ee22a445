import pytest

from cudaenv.versions import Version

v = Version.from_text


@pytest.mark.parametrize("text", ["", "11.", "11.x", "1..2", "٣", "11 8", "1" * 10])
def test_only_dotted_numbers_are_versions(text):
    assert Version.parse(text) is None


def test_a_typed_version_may_have_blanks_and_a_v():
    assert Version.parse(" V8.0 ") == Version((8, 0))


def test_parts_compare_as_numbers():
    assert v("11.10") > v("11.9") and not v("11.10").startswith(v("11.1"))


def test_below_judges_only_the_parts_that_both_state():
    assert v("8.5.9").below(v("8.6")) and not v("8").below(v("8.6"))


def test_a_driver_keeps_its_leading_zero():
    assert str(v("470.82.01")) == "470.82.01" and v("470.82.01") == v("470.82.1")


def test_equal_versions_are_one_key_and_equal_nothing_else():
    assert len({v("470.82.01"), v("470.82.1")}) == 1
    assert v("8.0") != (8, 0) and v("8.0") <= v("8.00") <= v("8.0")
