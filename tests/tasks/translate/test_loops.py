import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.tasks.translate.loops import loops


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("Total......      due", "कुल कुल कुल कुल", True),
        ("Total        due", "कुल !!!!!!!!", True),
        ("Total......", "कुल......", False),
        ("Hahahahahahaha", "हा हा हा", False),
    ],
)
def test_a_row_of_dots_or_spaces_in_the_source_excuses_no_loop(source, output, expected):
    assert loops(source, output) == expected


@given(st.text("abकि", min_size=1, max_size=8), st.text("xy ", max_size=9), st.text("xy ", max_size=9))
def test_a_stutter_is_found_anywhere(unit, before, after):
    assert loops("Go", before + unit * 6 + after)
