import pytest

from cennkit import InputError
from cennkit.storage.atomic import replacing, write_text
from cennkit.storage.text import read_text


def test_failed_write_keeps_the_old_file_and_leaves_no_other(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")

    def write_half():
        with replacing(path) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("out.txt", "old")]


@pytest.mark.parametrize("name", ["missing/out.txt", "."])
def test_unwritable_path_is_named(tmp_path, name):
    with pytest.raises(InputError, match="cannot write"):
        write_text(tmp_path / name, "")


def test_byte_order_mark_and_line_ends_do_not_matter(tmp_path):
    (tmp_path / "f").write_bytes(b"\xef\xbb\xbfa\r\nb\rc\n")
    assert read_text(tmp_path / "f") == "a\nb\nc\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [("a".encode("utf-16"), "UTF-16"), (b" " * (2**20 + 1), "1 MB")],
    ids=["wide", "long"],
)
def test_unreadable_text_names_the_cause(tmp_path, content, cause):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path / "f")
