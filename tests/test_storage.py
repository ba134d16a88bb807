import pytest

from icdkeras.storage import atomic_file, atomic_folder


def test_a_failed_write_keeps_what_was_there(tmp_path):
    def fail(writer, path, name):
        with writer(path) as scratch:
            (scratch / name).write_text("new")
            raise RuntimeError

    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "file").write_text("old")
    for arguments in (
        (atomic_file, tmp_path / "folder/file", ""),
        (atomic_folder, tmp_path / "folder", "file"),
    ):
        with pytest.raises(RuntimeError):
            fail(*arguments)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "folder"]
    assert (tmp_path / "folder" / "file").read_text() == "old"


def test_a_folder_clears_what_a_killed_writer_left(tmp_path):
    (tmp_path / ".partial-0123abcd-corpus").mkdir()
    with atomic_folder(tmp_path / "corpus"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["corpus"]
