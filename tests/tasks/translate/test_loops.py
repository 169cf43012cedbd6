import pytest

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
