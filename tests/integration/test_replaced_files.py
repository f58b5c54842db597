"""A file that the user names as an output is replaced whole or not at all."""

import os
import resource
import stat
from contextlib import contextmanager

import pytest
from helpers import syntax, syntax_error, write_lines

import fairseq_syntax
from fairseq_syntax.common.storage import replace_file


@contextmanager
def full_disk():
    """Every write to a file fails after its first few bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out").mkdir()
    return write_lines(tmp_path / "out" / "old.md", ["the old content"])


def is_untouched(old):
    return old.read_text() == "the old content\n" and list(old.parent.iterdir()) == [old]


def check_command(old, *command):
    with full_disk():
        error = syntax_error(*command, old)
    assert "the disk is full" in error and is_untouched(old)
    syntax(*command, old)
    assert "the old content" not in old.read_text()


@pytest.mark.parametrize("command", ["compare --json", "compare --html", "summarize --markdown", "summarize --latex"])
def test_a_report_that_fails_half_way_leaves_the_old_one(tmp_path, old, command):
    name, flag = command.split()
    text = write_lines(tmp_path / "text", ["a b c d"])
    flags = ["--source", text, "--reference", text, text]
    syntax("compare", *flags, "--json", tmp_path / "test.json", "--html", tmp_path / "test.html")
    check_command(old, name, *(flags if name == "compare" else [tmp_path / "test.json"]), flag)


def test_a_drawing_that_fails_half_way_leaves_the_old_one(data_bin, old):
    check_command(old, "show", data_bin, "--svg")


def test_a_report_from_python_that_fails_half_way_leaves_the_old_one(old):
    report = fairseq_syntax.compare(["a"], ["a"], {"x": ["a"]})
    with pytest.raises(OSError, match="too large"), full_disk():
        report.write(old)
    assert is_untouched(old)


def test_links_and_permissions_stay(tmp_path, old):
    old.chmod(0o640)
    for link, target in ((tmp_path / "link", old), (tmp_path / "dangling", tmp_path / "new")):
        link.symlink_to(target)
        replace_file(link, "né\n")
        assert link.is_symlink() and target.read_bytes() == "né\n".encode()
    assert stat.S_IMODE(old.stat().st_mode) == 0o640


def test_an_error_names_the_users_file(tmp_path):
    with pytest.raises(FileNotFoundError) as error:
        replace_file(tmp_path / "missing" / "file", "text")
    assert error.value.filename == str(tmp_path / "missing" / "file")


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        replace_file(pipe, "text")
        assert reader.read() == "text" and pipe.is_fifo()


def test_standard_output_keeps_what_else_is_printed_even_if_it_is_a_file(tmp_path, capfd):
    (tmp_path / "link").symlink_to("/dev/stdout")
    os.write(1, b"before ")
    replace_file(tmp_path / "link", "text")
    os.write(1, b" after")
    assert capfd.readouterr().out == "before text after"
