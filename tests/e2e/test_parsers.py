"""Our parsers against reference readers, and under fuzzing."""

import contextlib
import random
import re
import subprocess
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given, settings
from hypothesis import strategies as st

from cudaenv.binding import binding_lock, specs
from cudaenv.errors import CudaenvError, ElfError
from cudaenv.loader import elf, fatbin, ldcache, symbols
from cudaenv.model import (
    Binding,
    Change,
    Completeness,
    Kind,
    MpiImplementation,
    Origin,
    Pinned,
    Request,
)
from cudaenv.projects import project
from cudaenv.projects.infer import project_cuda
from cudaenv.system import yamlfile
from cudaenv.versions import Version
from cudaenv.workflows import host_lists
from tests.support import material, standins


def mutations(data, count, reach):
    dice = random.Random(0)
    for _ in range(count):
        changed = bytearray(data)
        for _ in range(dice.randint(1, 6)):
            at, size = dice.choice(reach), dice.choice([1, 1, 4, 8])
            changed[at : at + size] = dice.choice(
                [b"\0" * size, b"\xff" * size, dice.randbytes(size)]
            )
        yield bytes(changed[: dice.choice([len(data)] * 9 + [dice.randrange(len(data))])])


@pytest.mark.parametrize("name", ["libcudart.so.12", "libnvJitLink.so.12", "libstdc++.so.6"])
def test_elf_agrees_with_pyelftools(name):
    path = material.prefix("nvjitlink-12.0") / "lib" / name
    ours = elf.read(str(path))
    with open(path, "rb") as file:
        reference = ELFFile(file)
        tags = list(reference.get_section_by_name(".dynamic").iter_tags())
        undefined = {
            s.name
            for s in reference.get_section_by_name(".dynsym").iter_symbols()
            if s.name and s["st_shndx"] == "SHN_UNDEF" and s["st_info"]["bind"] != "STB_WEAK"
        }
    for field in ("soname", "rpath", "runpath"):
        assert getattr(ours, field) == next(
            (getattr(t, field) for t in tags if hasattr(t, field)), None
        )
    assert list(ours.needed) == [tag.needed for tag in tags if hasattr(tag, "needed")]
    assert {name for name, _ in symbols.undefined(ours)} == undefined


def test_the_cache_agrees_with_ldconfig():
    listed = subprocess.check_output([material.tool("ldconfig"), "-p"], text=True)
    pairs = re.findall(r"(?m)^\t(\S+) \(libc6,(?:x86-64|AArch64)[^)]*\) => (.*)", listed)
    assert dict(ldcache.system_cache()) == dict(reversed(pairs)) != {}


def test_fuzzed_elf_files_give_one_kind_of_error(tmp_path):
    source = '#include <stdio.h>\nvoid f(void) { puts(""); }'
    data = standins.library(tmp_path / "a.so", source=source, runpath="/x").read_bytes()
    path, read = tmp_path / "fuzzed.so", 0
    for changed in mutations(data, 4000, [*range(1500), *range(0x2D00, 0x3000), *range(-1800, -8)]):
        path.write_bytes(changed)
        with contextlib.suppress(ElfError):
            library = elf.read(str(path))
            symbols.not_in(library, [("f", None), *symbols.undefined(library)])
            fatbin.targets(str(path))
            read += 1
    assert 0 < read < 4000


def test_fuzzed_fat_binaries(tmp_path):
    standins.write(tmp_path / "a.cu", "__global__ void k() {}")
    nvcc = material.prefix("cuda-12.0") / "bin/nvcc"
    subprocess.run([nvcc, "-c", "a.cu", "-arch=sm_80"], cwd=tmp_path, check=True)
    data, path, read = (tmp_path / "a.o").read_bytes(), tmp_path / "fuzzed.o", 0
    start = data.index(b"\x50\xed\x55\xba")
    for changed in mutations(data, 3000, range(start, start + 96)):
        path.write_bytes(changed)
        with contextlib.suppress(ElfError):
            read += bool(fatbin.targets(str(path)))
    assert 0 < read < 3000


def test_fuzzed_loader_caches():
    data = Path("/etc/ld.so.cache").read_bytes()
    sizes = {len(ldcache.parse(changed)) for changed in mutations(data, 500, range(400))}
    assert 0 in sizes and len(sizes) > 1


typed = st.text(alphabet="0123456789.,v-=<>[]*~/ :#\n\0'\"{}acr²٣", max_size=14)


@settings(max_examples=1000)
@given(text=typed)
def test_a_fuzzed_spec_is_refused_by_name_or_means_the_same_once_stored(text):
    try:
        spec = specs.parse(Kind.MPI, text)
    except CudaenvError as error:
        assert repr(text) in error.message
        return
    stored = specs.normalised(Request({Kind.MPI: text})).wanted[Kind.MPI]
    assert specs.parse(Kind.MPI, stored) == spec
    assert spec.path.is_absolute() if spec.path else str(spec.version) == text.strip().lstrip("v")


@settings(max_examples=1000)
@given(text=typed)
def test_fuzzed_hosts_are_refused_or_are_plain_names(text):
    with contextlib.suppress(CudaenvError):
        names = host_lists.parse(text)
        assert names and all(re.fullmatch(r"[a-z0-9:][a-z0-9.:-]*", name) for name in names)
        assert len(set(names)) == len(names)
        assert names == [host for name in names for host in host_lists.parse(name)]


@settings(max_examples=600)
@given(line=typed, name=st.sampled_from(["cudatoolkit", "cudnn", "tensorflow", "torch", "-r ", ""]))
def test_no_fuzzed_line_silently_changes_a_pinned_cuda(tmp_path_factory, line, name):
    folder, pinned = tmp_path_factory.getbasetemp() / "fuzzed", "tensorflow-gpu==1.15.5"
    contents = {
        "environment.yml": f"dependencies:\n- pip:\n  - {pinned}\n  - {name}{line}\n- {name}{line}",
        "requirements.txt": f"{pinned}\n{name}{line}",
    }
    for file, content in contents.items():
        path = standins.write(folder / file, content)
        try:
            found = project_cuda.work_out(project.read(folder, path))
        except CudaenvError as error:
            assert file in f"{error.message} {error.hint}"
        else:
            assert found.cuda == Version((10, 0))


texts = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), min_size=1)
paths = texts.map(lambda text: Path("/", text))
versions = st.lists(st.integers(0, 99), min_size=1, max_size=4).map(lambda p: Version(tuple(p)))
kinds = st.sampled_from(Kind)
sources = st.builds(
    Origin, st.lists(texts, max_size=2).map(tuple), st.dictionaries(texts, texts, max_size=2)
)
names = st.sampled_from(["A", "no", "B_1"])
changes = st.builds(Change, names, texts, st.just(""), st.booleans()) | st.builds(
    Change, names, texts, st.sampled_from([":", " "]), st.just(False)
)
toolkit_pins = st.builds(
    Pinned, versions, paths, texts, st.none(), st.sampled_from(Completeness), sources
)
mpi_pins = st.builds(
    Pinned,
    versions,
    paths,
    texts,
    st.sampled_from(MpiImplementation),
    st.just(Completeness.FULL),
    sources,
)
requests = st.builds(
    Request,
    st.dictionaries(kinds, texts),
    minimal=st.just(False),  # it is for the install alone, and is not stored
    gpus=st.sampled_from([(), ("8.6",), ("A100", "RTX 4090")]),
)


@given(
    st.builds(
        Binding,
        paths,
        requests,
        st.dictionaries(kinds, toolkit_pins | mpi_pins),
        st.sampled_from(["000000000000", "1e0000000000", "0123456789ab"]),
        st.lists(changes, unique_by=lambda change: change.name).map(tuple),
        st.dictionaries(st.just("bin/nvcc"), texts),
    )
)
def test_lockfiles_round_trip(binding):
    assert binding_lock.parse(yamlfile.parse(binding_lock.dumps(binding), Path("lock"))) == binding
