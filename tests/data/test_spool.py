import resource
import signal

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from heedful.data import spool
from heedful.data.examples import Document, Labelled, Pair, Problem, Tagged
from heedful.data.spool import Mapped, Spool
from heedful.errors import HeedfulError

TEXT = st.text(max_size=40)
WORDS = st.lists(TEXT, max_size=4).map(tuple)
ITEM = st.one_of(
    st.builds(Document, TEXT),
    st.builds(Pair, TEXT, TEXT),
    st.builds(Labelled, TEXT, TEXT),
    st.builds(Tagged, WORDS, WORDS),
    st.builds(Problem, TEXT, st.integers(), TEXT),
    st.tuples(st.integers(), TEXT),
    TEXT,
)


@pytest.fixture(autouse=True, scope="module")
def little_memory():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spool, "KEPT_BYTES", 1000)
        patch.setattr(spool, "_BLOCK_BYTES", 400)
        yield


@seed(0)
@settings(max_examples=40, deadline=None)
@given(st.lists(ITEM, min_size=12, max_size=30), st.slices(30))
def test_a_spool_reads_like_a_list_while_it_grows(items, part):
    spooled = Spool()
    for count, item in enumerate(items, 1):
        spooled.append(item)
        assert (len(spooled), spooled[-1], spooled[count // 2]) == (count, item, items[count // 2])
    assert spooled == items != Spool(items[1:]) and spooled[part] == items[part]
    assert Mapped(repr, spooled)[part] == [*map(repr, items)][part]
    with pytest.raises(IndexError):
        spooled[len(items)]


def test_the_file_has_no_name_that_a_kill_could_leave_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    spooled = Spool(Document(str(number) * 500) for number in range(9))
    assert spooled._file.folder == str(tmp_path) and spooled._file.size > 3000
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_named():
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(HeedfulError, match="Set TMPDIR"):
            Spool(Document(str(number) * 500) for number in range(99))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
