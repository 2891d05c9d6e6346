import os

import pytest

from deap_kst.atomic import check_writable, write_atomically


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    (path := tmp_path / "model.json").write_text("old")
    with pytest.raises(UnicodeError):
        write_atomically(path, "new \ud800")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_a_reader_keeps_the_old_file_and_links_and_permissions_stay(tmp_path):
    (path := tmp_path / "model.json").write_text("old")
    path.chmod(0o600)
    (link := tmp_path / "latest.json").symlink_to(path)
    with path.open() as reader:
        write_atomically(link, "new")
        assert reader.read() == "old"
    assert link.is_symlink()
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_checking_a_path_changes_nothing(tmp_path):
    check_writable(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
    with pytest.raises(OSError, match="directory"):
        check_writable(tmp_path)
    with pytest.raises(FileNotFoundError, match="model.json"):
        check_writable(tmp_path / "absent" / "model.json")
