import errno
import os

import pytest

from nbbench import InputError, load
from nbbench._results.comparison import against_baseline
from nbbench._results.formats.files import markdown, write_csv, write_markdown
from nbbench._results.frame import to_frame


def test_a_tilde_is_the_home_folder(results, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_csv(results, "~/results.csv")
    assert (tmp_path / "results.csv").exists()
    assert len(load("~/results.csv")) == 5


def test_a_failed_write_leaves_the_old_file_and_nothing_else(results, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "results.csv"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        write_csv(results, path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_overwriting_keeps_a_link_and_the_permissions(results, tmp_path):
    real, link = tmp_path / "real.md", tmp_path / "link.md"
    real.touch(0o600)
    link.symlink_to(real)
    write_markdown(results, link)
    assert link.is_symlink()
    assert (real.read_text(encoding="utf-8"), real.stat().st_mode & 0o777) == (markdown(results), 0o600)


@pytest.mark.parametrize(("name", "message"), [("absent/results.csv", "does not exist"), (".", "directory")])
def test_a_bad_destination_is_named(results, tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        write_csv(results, tmp_path / name)


def test_a_missing_file_and_a_workbook_are_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        load(tmp_path / "absent.csv")
    (tmp_path / "results.xlsx").write_bytes(b"PK\x03\x04" + bytes(range(256)))
    with pytest.raises(InputError, match=r"workbook.*as CSV"):
        load(tmp_path / "results.xlsx")


def test_markdown_has_a_table_per_benchmark_with_its_own_axes(results):
    first, second = markdown(results).split("## ")[1:]
    assert all(text in first for text in ("1099511627776", "0.0001235", "| 007 ", "device: H100"))
    assert ("mode" in first, "mode" in second, "fast" in second) == (False, True, False)


def test_markdown_keeps_users_text_as_text(row):
    text = markdown(to_frame([row("<b>x</b>"), row("$a_$"), row("a|b\n*c*"), row("two_pass")], []))
    for escaped in "&lt;b&gt;x&lt;/b&gt;", r"\$a\_\$", r"a\|b<br>\*c\*", "two_pass":
        assert f"| {escaped} " in text


def test_markdown_shows_comparisons_and_labels_emulation(row):
    assert "faster" in markdown(against_baseline(to_frame([row("a"), row("b", 1e-5)], [])))
    assert "CPU emulation" in markdown(to_frame([row(backend="cpu")], []))
