"""What every source must do, and the choice among them."""

from pathlib import Path

import pytest

from cudaenv.cli import app
from cudaenv.components.stores import Entry, Store
from cudaenv.errors import CudaenvError
from cudaenv.model import Kind, MpiImplementation, Origin
from cudaenv.store import repair, sources
from cudaenv.store.request import InstallRequest
from cudaenv.store.sources.conda_forge import CondaForge
from cudaenv.store.sources.local_files import LocalFiles
from cudaenv.store.sources.nvidia import Nvidia
from cudaenv.system.config import Config
from cudaenv.system.console import Console
from tests.support.mirror import PLATFORM
from tests.support.plain_components import V

CONFIG = Config((), (), None, "conda-forge")
# What each source records. A new source adds its line.
ORIGINS = {
    CondaForge: Origin(packages=("cudatoolkit=9.0.176=0",)),
    Nvidia: Origin(archives={f"cuda_cudart-linux-{PLATFORM}-11.8.89-archive.tar.xz": "ab" * 32}),
    LocalFiles: Origin(archives={"my cuda.run": "ab12"}),
}


@pytest.fixture(params=sources.ALL, ids=lambda source: type(source).__name__)
def source(request):
    return request.param


def test_it_answers_for_every_kind_with_no_network_and_no_program(source, monkeypatch):
    monkeypatch.delattr("socket.socket")
    monkeypatch.delattr("subprocess.Popen")
    offers = {kind: source.offer(InstallRequest(kind, V("12.4"))) for kind in Kind}
    assert {offer.source for offer in offers.values() if offer} == {source}
    assert {kind for kind, offer in offers.items() if offer and offer.has_compiler} <= {Kind.CUDA}


def test_it_has_a_label_of_its_own(source):
    assert [other for other in sources.ALL if other.label(CONFIG) == source.label(CONFIG)] == [
        source
    ]


def test_it_knows_and_offers_again_what_it_recorded(source):
    origin = ORIGINS[type(source)]
    assert sources.recorded_by(origin) is source
    assert source.offer(InstallRequest(Kind.CUDA, V("9.0.176"), locked=origin))


def test_its_repair_is_a_command(source):
    entry = Entry(Path("/s/cuda-9.0-cudaenv123456"), Kind.CUDA, source=ORIGINS[type(source)])
    name = source.repair_arguments(entry)[0]
    assert name in [command.name for command in app.build().registered_commands]


@pytest.mark.parametrize(
    ("wanted", "expected", "has_compiler"),
    [
        (InstallRequest(Kind.CUDA, V("12.4")), CondaForge, True),
        (InstallRequest(Kind.CUDA, V("11.8"), needs_compiler=True), Nvidia, True),
        (InstallRequest(Kind.CUDA, V("11.8"), minimal=True), Nvidia, True),
        (InstallRequest(Kind.CUDA, V("12.4"), minimal=True), CondaForge, True),
        (
            InstallRequest(Kind.CUDA, V("11.8"), minimal=True, source_name="conda-forge"),
            CondaForge,
            False,
        ),
        (
            InstallRequest(Kind.CUDA, V("11.8"), minimal=True, locked=ORIGINS[CondaForge]),
            CondaForge,
            False,
        ),
        (InstallRequest(Kind.CUDA, V("12.4"), needs_compiler=True), CondaForge, True),
        (InstallRequest(Kind.CUDA, V("12.4"), source_name="nvidia"), Nvidia, True),
        (InstallRequest(Kind.CUDA, V("8.0"), source_name="conda-forge"), LocalFiles, True),
        (InstallRequest(Kind.NCCL, V("2.18"), source_name="nvidia"), LocalFiles, False),
        (InstallRequest(Kind.CUDA, V("7.5")), LocalFiles, True),
        (InstallRequest(Kind.CUDA, V("8.0")), Nvidia, True),
        (InstallRequest(Kind.CUDNN, V("7.6"), V("10.0")), CondaForge, False),
        (InstallRequest(Kind.CUDNN, V("7.6"), V("9.0")), Nvidia, False),
        (InstallRequest(Kind.CUDNN, V("6.0"), V("10.0")), LocalFiles, False),
        (InstallRequest(Kind.MPI, None, implementation=MpiImplementation.MPICH), CondaForge, False),
    ],
)
def test_which_source_is_chosen(wanted, expected, has_compiler):
    offer = sources.choose(wanted)
    assert (type(offer.source), offer.has_compiler) == (expected, has_compiler)


def test_a_locks_source_wins_unless_that_takes_a_licence_which_another_does_not():
    wanted = InstallRequest(Kind.CUDA, V("11.8"), locked=ORIGINS[Nvidia])
    assert type(sources.choose(wanted).source) is Nvidia
    assert type(sources.choose(wanted, has_licence=False).source) is CondaForge
    assert type(sources.choose(wanted._replace(needs_compiler=True), False).source) is Nvidia


def test_it_offers_all_that_it_lists(source):
    for row in list(source.available())[::5]:
        offer = source.offer(InstallRequest(row.kind, row.version))
        assert offer.has_compiler == row.has_compiler


def test_what_only_the_user_can_get_is_named_and_nothing_is_written(tmp_path):
    wanted, console = InstallRequest(Kind.CUDA, V("7.5")), Console(print, bool)
    with pytest.raises(CudaenvError, match=r"no download of CUDA 7\.5") as raised:
        sources.choose(wanted).source.fetch(wanted, Store(tmp_path, False), CONFIG, console)
    assert raised.value.hint.endswith("cudaenv add PATH")
    assert not list(tmp_path.iterdir())


def test_a_locked_file_is_asked_for_with_its_digest():
    advice = InstallRequest(Kind.CUDA, V("8.0"), locked=ORIGINS[LocalFiles]).by_hand
    assert advice.endswith("cudaenv add 'my cuda.run'\nThe SHA-256 of my cuda.run is ab12.")


def test_a_minimal_toolkit_is_repaired_as_a_minimal_one():
    origin = Origin(("cuda-nvcc-impl=12.4.131=0",))
    advice = repair.advice(Entry(Path("/s/cuda-12.4-cudaenv123456"), Kind.CUDA, source=origin))
    assert advice.startswith("To repair it: cudaenv install cuda 12.4 --minimal --store /s\n")
