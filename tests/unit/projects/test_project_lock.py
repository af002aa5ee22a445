"""The project's lock. Never edit a frozen copy."""

from datetime import date

import pytest

from cudaenv.errors import FormatError, NewerFormatError
from cudaenv.projects import project
from cudaenv.projects.lock import format_2, format_3, places, project_lock
from tests.support.machine import REPOSITORY
from tests.support.standins import write

SECOND, THIRD = ((REPOSITORY / f"tests/data/project-lock-{n}.yml").read_text() for n in (2, 3))


def read(folder, text):
    return project_lock.read(write(folder / "cudaenv.lock", text).parent)


def test_format_2_is_read_whole(tmp_path):
    lock = read(tmp_path, SECOND)
    packages = lock.packages
    assert lock.always and lock.for_building and lock.components
    assert (packages.day, str(packages.python)) == (date(2019, 7, 27), "3.7.3")
    assert packages.channels == ("conda-forge",)
    assert list(map(str, packages.conda)) == [
        "_openmp_mutex=4.5=20_gnu",
        "libffi=3.2.1=he1b5a44_1007",
    ]
    assert [(entry.name, entry.version or entry.commit[:7]) for entry in packages.pip] == [
        ("tensorflow-gpu", "1.14.0"),
        ("torch", "1.7.1+cu101"),
        ("tools", "0123456"),
    ]


def test_format_3_is_read_whole(tmp_path):
    assert project_lock.dumps(read(tmp_path, THIRD)) == THIRD


def test_only_the_newest_format_is_written():
    assert "format: 3\n" in project_lock.dumps(project_lock.from_binding(None))


def test_a_later_format_is_refused(tmp_path):
    with pytest.raises(NewerFormatError):
        read(tmp_path, THIRD.replace("format: 3", "format: 4\nnew-key: 1"))


@pytest.mark.parametrize(
    ("frozen", "good", "bad"),
    [
        (SECOND, "'2019-07-27'", "last summer"),
        (SECOND, "- conda-forge", "- --prefix=/elsewhere"),
        (SECOND, "libffi=3.2.1=he1b5a44_1007", "libffi"),
        (SECOND, "torch==1.7.1+cu101", "--target /elsewhere"),
        (SECOND, "torch==1.7.1+cu101", '"torch==1\\n-r more.txt"'),
        (SECOND, "git+https://example.org", "file:///home"),
        (SECOND, "example.org", "example.org/$(id)"),
        (THIRD, "requirements/gpu.txt", "../../secret.txt"),
        (THIRD, "name: libffi", "name: --prefix=/elsewhere"),
        (THIRD, "channel: conda-forge", "channel: https://elsewhere"),
        (THIRD, "a" * 64, "abc"),
        (THIRD, "1.7.1+cu101", '"1\\n-r more.txt"'),
        (THIRD, "git+https://example.org", "file:///home"),
        (THIRD, "0123456789abcdef0123456789abcdef01234567", "main"),
        (THIRD, "name: torch", "name: coco"),
        (THIRD, "in isolation", "by hand"),
    ],
    ids=lambda text: text[:20],
)
def test_a_line_that_could_mislead_an_installer_is_refused_with_its_number(
    tmp_path, frozen, good, bad
):
    number = frozen[: frozen.index(good)].count("\n") + 1
    with pytest.raises(FormatError, match=f"cudaenv.lock:{number}: "):
        read(tmp_path, frozen.replace(good, bad))


def test_a_package_with_no_hash_is_refused(tmp_path):
    with pytest.raises(FormatError, match="torch has no `sha256`"):
        read(tmp_path, THIRD.rpartition("    sha256:")[0])


def test_the_digest_of_the_lines_is_the_same_in_every_clone_and_release(tmp_path):
    for clone, lines in (("a", "numpy\n-c pins.txt\n"), ("b", "numpy  # why\r\n-c ./pins.txt\n")):
        write(tmp_path / clone / "requirements.txt", lines)
        write(tmp_path / clone / "pins.txt", "numpy<2\n")
        found = project.read(tmp_path / clone)
        assert format_2.inputs_of(found) == "3914e8158a82f21122c7f634df93f75a"
        assert format_3.inputs_of(found) == "bd8856bd6a62bfe1661830af78352af6"


@pytest.mark.parametrize(
    ("address", "label"),
    [
        ("git+https://me:token@lab/it.git@v1#egg=it", "git+https://lab/it.git@v1"),
        (
            "git+ssh://git@lab/it.git#egg=a&subdirectory=b",
            "git+ssh://git@lab/it.git#subdirectory=b",
        ),
        ("https://lab/it.whl?token=1", "https://lab/it.whl"),
        ("https://lab/${TOKEN}/it.whl", "https://lab/${TOKEN}/it.whl"),
        ("https://lab/t/tk-123/it.whl", "local:it.whl"),
        ("git+file:///home/me/it@a/b", "local:it-ad6628@a_b"),
        ("../my wheels/it 2.whl", "local:it_2.whl"),
    ],
)
def test_an_address_has_no_credential_and_no_local_path(address, label):
    assert places.label(address) == label and places.is_label(label)
