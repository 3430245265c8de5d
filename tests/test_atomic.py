import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from cfdiag.atomic import replacing
from cfdiag.errors import FileError


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model").write_bytes(b"old")
    return tmp_path / "model"


def write(path, content):
    with replacing(path) as file:
        file.write(content)


def test_the_old_file_stands_until_the_new_is_complete(path):
    with replacing(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError("full"), FileError)]
)
def test_a_failure_leaves_the_old_file_and_no_draft(path, failure, raised):
    with pytest.raises(raised), replacing(path) as file:
        file.write(b"half")
        raise failure
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


def test_the_content_is_on_disk_before_it_takes_the_name(path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd), path.read_bytes())))
    write(path, b"newer")
    assert (synced[0][0].st_size, synced[0][1]) == (5, b"old")


def test_a_link_is_written_through(path):
    link = path.with_name("link")
    link.symlink_to(path)
    write(link, b"new")
    assert link.is_symlink() and path.read_bytes() == b"new"


@pytest.mark.parametrize("name", ["x" * 250, "насос" * 24, "[a]*.cfdiag"])
def test_any_name_that_the_system_allows(tmp_path, name):
    write(tmp_path / name, b"new")
    assert [one.name for one in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("name", "cause"),
    [(".", "is a folder"), ("no/model", "does not exist"), ("model/inside", "does not exist")],
)
def test_a_path_that_cannot_be_written_gives_the_cause(path, name, cause):
    with pytest.raises(FileError, match=cause):
        write(path.parent / name, b"new")


def test_of_writers_at_once_one_wins_whole(path):
    contents = [bytes([number]) * 100_000 for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, [path] * 24, contents))
    assert path.read_bytes() in contents
    assert list(path.parent.iterdir()) == [path]
