"""The lines to change after a port."""

from types import SimpleNamespace

import pytest

from cudaenv.catalog import system_libraries
from cudaenv.conflicts.owners import Owners
from cudaenv.packages import site
from cudaenv.projects.code import every_use
from cudaenv.projects.code.tree import Tree
from cudaenv.projects.lock.resolution import MovedEntry
from cudaenv.sync.gpus.edits import Edits
from tests.support import standins
from tests.support.projects import make


@pytest.fixture
def edits(tmp_path):
    def find(files, old, new, absent=(), beside=None):
        """`old` and `new` are such as "torch 1.4.0"."""
        name, version = new.split()
        prefix = tmp_path / "environment"
        standins.write(standins.site(prefix) / name / "__init__.py", "")
        standins.distribution(prefix, name, version, [f"{name}/__init__.py"])
        if beside:
            standins.distribution(prefix, *beside.split())
        folder = make(tmp_path / "paper", files)
        found = Edits(
            folder,
            every_use.in_tree(Tree(folder)),
            [MovedEntry(name, old.split()[1], version, "", "")],
            Owners(site.find_in(prefix)),
            lambda names: [name for name in absent if any(n.startswith(name) for n in names)],
        ).problems()
        places = {
            topic: [f"{p.file}:{p.line}" for p in found if p.topic.value == topic]
            for topic in ("edit", "default")
        }
        return SimpleNamespace(fixes={f"{p.file}:{p.line}": p.fix for p in found}, **places)

    return find


def test_each_line_of_python_cpp_and_cuda_is_listed(edits):
    files = {
        "tools/unused.py": """
            import torch as T
            from torch._six import string_classes
            a = T.rfft(x)
            b = T.rfft(y) + T.fft.fft(z)
            c = T.symeig(a)
            parser.add_argument("--local_rank")
            try:
                T.irfft
            except AttributeError:
                pass
        """,
        "ops/k.cu": "#include <THC/THC.h>\n// AT_CHECK\nMY_AT_CHECK(a); \nAT_CHECK(b);\n",
    }
    found = edits(files, "torch 1.4.0", "torch 2.1.2")
    assert sorted(found.edit) == ["ops/k.cu:1", "ops/k.cu:4"] + [
        f"tools/unused.py:{number}" for number in (2, 3, 4, 5, 6)
    ]
    assert "T.fft.rfft" in found.fixes["tools/unused.py:3"]
    assert "TORCH_CHECK" in found.fixes["ops/k.cu:4"]


def test_only_the_defaults_that_the_move_has_crossed_are_named(edits):
    code = "import torch\nF.grid_sample(a, b)\nF.grid_sample(a, align_corners=1)\ntorch.load(f)\n"
    assert set(edits({"a.py": code}, "torch 1.2.0", "torch 2.1.2").default) == {"a.py:1", "a.py:2"}


@pytest.mark.parametrize(("lightning", "places"), [("1.5.6", ["a.py:2"]), ("1.9.0", [])])
def test_a_call_that_fails_only_beside_an_old_package(edits, lightning, places):
    code = "from torch import optim\noptim.lr_scheduler.StepLR(o, 1)\n"
    beside = f"pytorch_lightning {lightning}"
    assert edits({"a.py": code}, "torch 1.10.1", "torch 2.1.2", beside=beside).edit == places


def test_torch_load_is_never_made_unsafe_for_the_user(edits):
    found = edits({"a.py": "import torch\ntorch.load(f)\n"}, "torch 2.1.0", "torch 2.8.0")
    assert found.default == ["a.py:2"] and "only if you trust" in found.fixes["a.py:2"]


def test_tensorflow_1_gets_one_edit_a_file_and_each_name_that_no_table_has(edits):
    files = {
        "layers.py": "import tensorflow as tf\ntf.matmul(a, b)\ntf.sparse_retain(a)\n",
        "model.py": "from layers import *\ntf.placeholder(a)\ntf.contrib.rnn.GRUCell(1)\n",
        "done.py": "import tensorflow.compat.v1 as tf\ntf.placeholder(a)\n",
    }
    absent = ["tensorflow.sparse_retain", "tensorflow.placeholder", "tensorflow.contrib"]
    found = edits(files, "tensorflow 1.15.4", "tensorflow 2.12.1", absent)
    assert found.edit == ["layers.py:1", "layers.py:3", "model.py:2", "model.py:3"]
    assert "tf.disable_v2_behavior()" in found.fixes["layers.py:1"]
    assert found.fixes["layers.py:3"] == "Write tf.compat.v1.sparse_retain."
    assert found.fixes["model.py:3"] == "Use tf.compat.v1.nn.rnn_cell.GRUCell."


@pytest.mark.parametrize(
    ("message", "package"),
    [
        ("RuntimeError: ffmpeg or ffprobe could not be found! Please install them", "ffmpeg"),
        ("RuntimeError: Ninja is required to load C++ extensions", "ninja"),
        ("OSError: libsox.so not found", ""),
        ("ValueError: ffmpeg gave no frames", ""),
    ],
)
def test_a_missing_program_names_condas_package(message, package):
    assert system_libraries.package_with_program(message) == package
