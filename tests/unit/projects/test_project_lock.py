"""The project's lock. Never edit the frozen copy."""

from datetime import date

import pytest

from cudaenv.errors import FormatError, NewerFormatError
from cudaenv.projects import project
from cudaenv.projects.lock import project_lock
from tests.support.machine import REPOSITORY
from tests.support.standins import write

FROZEN = (REPOSITORY / "tests/data/project-lock-2.yml").read_text()


def read(folder, text):
    return project_lock.read(write(folder / "cudaenv.lock", text).parent)


def test_format_2_is_read_whole(tmp_path):
    lock = read(tmp_path, FROZEN)
    assert lock.packages.day == date(2019, 7, 27) and lock.always and lock.for_building
    assert project_lock.dumps(lock) == FROZEN


def test_a_lock_that_format_1_can_hold_is_written_in_it():
    assert "format: 1\n" in project_lock.dumps(project_lock.from_binding(None))


def test_a_later_format_is_refused(tmp_path):
    with pytest.raises(NewerFormatError):
        read(tmp_path, FROZEN.replace("format: 2", "format: 3"))


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("'2019-07-27'", "last summer"),
        ("- conda-forge", "- --prefix=/elsewhere"),
        ("libffi=3.2.1=he1b5a44_1007", "libffi"),
        ("torch==1.7.1+cu101", "--target /elsewhere"),
        ("torch==1.7.1+cu101", '"torch==1\\n-r more.txt"'),
        ("git+https://example.org", "file:///home"),
        ("example.org", "example.org/$(id)"),
    ],
)
def test_a_line_that_is_not_a_pin_is_refused_with_its_number(tmp_path, good, bad):
    number = FROZEN[: FROZEN.index(good)].count("\n") + 1
    with pytest.raises(FormatError, match=f"cudaenv.lock:{number}: "):
        read(tmp_path, FROZEN.replace(good, bad))


def test_the_digest_of_the_lines_is_the_same_in_every_clone_and_release(tmp_path):
    for clone in "ab":
        write(tmp_path / clone / "requirements.txt", "numpy\n-c pins.txt\n")
        write(tmp_path / clone / "pins.txt", "numpy<2\n")
        assert project.read(tmp_path / clone).portable_digest == "3914e8158a82f21122c7f634df93f75a"
