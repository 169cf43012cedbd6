import gzip
import threading

import pytest

from heedful.data import files
from heedful.data.chunks import chunks, live_chunks
from heedful.data.files import stream_lines
from heedful.data.inputs import Item
from heedful.data.output import whole_file
from heedful.errors import HeedfulError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_lines_end_only_at_line_ends(file, encoding, pack):
    path = file("a", pack("एक\u2028दो\r\n\na\rb\x85c\nlast".encode(encoding)))
    assert list(stream_lines(path, [])) == ["एक\u2028दो", "", "a\rb\x85c", "last"]


def test_text_after_a_long_ascii_start_is_utf8(file):
    start = b"plain text\n" * 200_000
    assert list(stream_lines(file("a", start + "नमस्ते\n".encode()), []))[-1] == "नमस्ते"
    with pytest.raises(HeedfulError, match="line 200001: these bytes"):
        list(stream_lines(file("a", start + b"\xff\n"), []))


def test_a_line_past_the_limit_is_refused(file, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(HeedfulError, match="line 2: longer than 100"):
        list(stream_lines(file("a", "a\n" + "b" * 500), []))


def test_chunks_are_bounded_in_count_and_in_size():
    assert [len(chunk) for chunk in chunks([Item("a")] * 5, 2)] == [2, 2, 1]
    assert [len(chunk) for chunk in chunks([Item("a" * 600_000)] * 3, 100)] == [2, 1]


def test_a_pause_in_the_input_ends_a_chunk():
    answered = threading.Event()

    def items():
        yield Item("first")
        answered.wait(30)
        raise HeedfulError("bad line")

    found = live_chunks(items(), 100)
    assert next(found) == [Item("first")]
    answered.set()
    with pytest.raises(HeedfulError, match="bad line"):
        next(found)


def test_a_failed_write_leaves_the_old_file(file, tmp_path):
    path = file("out.txt", "old")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as stream:
        stream.write("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_rewritten_file_keeps_its_link_and_its_permissions(file, tmp_path):
    path, link = file("out.txt", "old"), tmp_path / "link"
    path.chmod(0o600)
    link.symlink_to(path)
    with whole_file(link) as stream:
        stream.write("new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "new", 0o600)
