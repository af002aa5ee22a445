"""Which files a project starts with, and what their imports need."""
# ruff: noqa: E501 (one case a line)

import json

import pytest

from cudaenv.errors import CudaenvError
from cudaenv.projects.code import sources, tree
from cudaenv.projects.code.project_code import Weight
from tests.support.projects import commit, plan_of

LISTED = {"requirements.txt": "six"}


def code_of(folder, files, **options):
    return plan_of(folder, LISTED | files, **options).project.code


def weights(code):
    return {use.name: use.weight.name.lower() for use in code.uses.values()}


def entries(folder, files, **options):
    found = code_of(folder, files, **options).entry_points
    return [f"{e.path.relative_to(folder)}{' (side)' * e.is_side}" for e in found]


def notebook(*cells):
    listed = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    return json.dumps({"cells": listed}, indent=1)


@pytest.mark.parametrize(
    ("text", "weight"),
    [
        ("import a", "needed"),
        ("class C:\n import a", "needed"),
        ("if __name__ == '__main__':\n import a", "needed"),
        ("def main():\n go()\ndef go():\n import a\nif __name__ == '__main__':\n main()", "needed"),
        ("def main(_):\n import a\napp.run(main)", "needed"),
        ("try:\n import a\nexcept ImportError:\n raise SystemExit('install a')", "needed"),
        ("try:\n import a\nexcept KeyboardInterrupt:\n pass", "needed"),
        ("def main():\n if x:\n  return\n import a\nmain()", "likely"),
        ("def export():\n import a", "likely"),
        ("if options.log:\n import a", "likely"),
        ("try:\n import a\nexcept ImportError:\n a = None", "optional"),
        ("try:\n import b\nexcept ImportError:\n import a", "optional"),
        ("with contextlib.suppress(ImportError):\n import a", "optional"),
        ("if TYPE_CHECKING:\n import a", "optional"),
        ("if sys.version_info < (3,):\n import a", "optional"),
    ],
)
def test_how_much_an_import_is_needed(tmp_path, text, weight):
    assert weights(code_of(tmp_path, {"train.py": text}))["a"] == weight


@pytest.mark.parametrize(
    ("text", "is_needed"),
    [
        ("from torch.utils.cpp_extension import load\nn = 'ext'\nload(name=n, sources=[])", False),
        ("import torch\ntorch.utils.cpp_extension.load('ext', [])", False),
        ("from torch.utils import cpp_extension as c\nc.load_inline(name='ext')", False),
        ("from torch.utils.cpp_extension import load\nload('other', [])", True),
        ("from clip import load\nload(name='ext')", True),
    ],
)
def test_a_module_that_the_code_compiles_is_no_package(tmp_path, text, is_needed):
    code = code_of(tmp_path, {"train.py": f"{text}\nfrom ext import add"})
    assert ("ext.add" in weights(code)) == is_needed


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("import numpy as np\nx = np.Inf", {"numpy.Inf": "needed"}),
        ("from scipy import misc\ndef f():\n misc.imread().shape", {"scipy.misc.imread": "likely"}),
        ("import numpy as np\nx = np.Inf if hasattr(np, 'Inf') else 1", {"numpy.Inf": "optional"}),
        ("from torch.utils import data\ndef f(all):\n for data in all:\n  data.cuda()", {}),
        ("from torch.utils import data\nf = lambda data: data.cuda()", {}),
        ("import numpy as np\nnp.float = float\nx = np.float", {}),
        ("try:\n import a as x\nexcept ImportError:\n import b as x\nx.name", {}),
        ("from helpers import *\nx = np.Inf", {"numpy.Inf": "needed"}),
        ("import helpers\nx = helpers.np.Inf", {}),
    ],
)
def test_the_names_that_are_used(tmp_path, text, names):
    code = code_of(tmp_path, {"train.py": text, "helpers.py": "import numpy as np"})
    assert {u.name: u.weight.name.lower() for u in code.uses.values() if not u.module} == names


@pytest.mark.parametrize(
    "files",
    [
        {"train.py": "from nets import a", "nets/__init__.py": "", "nets/a.py": "from .b import c", "nets/b.py": "import yaml"},
        {"train.py": "import nets.a", "nets/a.py": "import yaml"},
        {"train.py": "import datasets", "datasets.py": "import yaml"},
        {"train.py": "import sys\nsys.path.append('lib')\nimport a", "lib/a.py": "import yaml"},
        {"train.py": "import sys\nsys.path.insert(0, somewhere())\nimport a", "x/y/a.py": "import yaml"},
        {"train.py": "import paths, a", "paths.py": "sys.path.append(join(dirname(__file__), 'lib'))", "lib/a.py": "import yaml"},
        {"README.md": "`python -m pkg.go`", "pkg/go.py": "", "pkg/__init__.py": "import yaml"},
        {"train.py": "import a", "src/a.py": "import yaml"},
        {"train.py": "import yaml", "yaml/settings.txt": "", "yaml/files/old.py": "import no"},
        {"train.py": "import a", "a.py": "import yaml, train\nif __name__ == '__main__':\n  try: import no\n  except: pass"},
        {"README.md": "`PYTHONPATH=lib python go/train.py`", "go/train.py": "import a", "lib/a.py": "import yaml"},
        {"train.ipynb": notebook("%matplotlib inline\n!ls\nimport yaml", "%%bash\nimport no", "not Python at all")},
    ],
)  # fmt: skip
def test_own_modules_are_followed_and_others_are_needed(tmp_path, files):
    code = code_of(tmp_path, files)
    assert [u.name for u in code.imports if u.weight is Weight.NEEDED and u.name != "sys"] == [
        "yaml"
    ]
    assert not code.lacking and not code.unreadable


def test_a_folder_of_data_hides_no_package(tmp_path):
    code = code_of(tmp_path, {"train.py": "import rare.envs", "rare/data.csv": ""})
    assert weights(code) == {"rare.envs": "needed"} and not code.lacking


def test_what_a_module_does_as_a_script_is_not_needed(tmp_path):
    files = {"train.py": "import a", "a.py": "if __name__ == '__main__':\n import yaml"}
    assert weights(code_of(tmp_path, files)) == {"yaml": "optional"}


def test_a_notebooks_import_has_its_line_in_the_file(tmp_path):
    text = notebook("x = 1", "y = 2\nimport yaml")
    [use] = code_of(tmp_path, {"train.ipynb": text}).imports
    assert "import yaml" in text.splitlines()[use.line.number - 1]


SCRIPTS = dict.fromkeys(
    ("train.py", "eval.py", "plot.py", "model.py", "pkg/__init__.py", "pkg/cli.py", "src/go.py"), ""
)
PACKAGE = "from setuptools import setup\nsetup(name='pkg', {})"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"train.py": "import model"}, ["train.py", "eval.py (side)", "plot.py (side)"]),
        ({"README.md": "`python eval.py`", "predict.py": "import cog"}, ["eval.py"]),
({"README.md": "See [it](examples/a.py).", "examples/a.py": "", "train.py": "import eval, plot, model"}, ["train.py", "examples/a.py (side)"]),
        ({"README.md": "```\n$ python3 -u model.py \\\n --data <DIR>\npython eval.py\n```"}, ["model.py", "eval.py (side)"]),
        ({"README.md": "Run `A=0 python download.py`.", "download.py": "import eval, plot, model"}, ["download.py", "train.py"]),
        ({"README.md": "    torchrun --nproc_per_node 2 model.py"}, ["model.py"]),
        ({"README.md": "    python -m torch.distributed.launch model.py"}, ["model.py"]),
        ({"README.md": "    python -m pkg.cli"}, ["pkg/cli.py"]),
        ({"README.md": "`cd paper/src && python go.py`"}, ["src/go.py"]),
        ({"README.md": "    python go.py"}, ["src/go.py"]),
        ({"README.md": "    sh all.sh", "all.sh": "bash ./one.sh\nsh all.sh", "one.sh": "f=model.py\npython $f"}, ["model.py"]),
        ({"README.md": "    python model.py\n# T\n## Optional\n    python train.py"}, ["model.py"]),
        ({"README.md": "`vim model.py`, `python /etc/x.py ../y.py`", "train.py": "import eval, plot, model"}, ["train.py"]),
        ({"README.rst": "Use\n===\n\n.. code-block:: sh\n\n    python model.py\n"}, ["model.py"]),
        ({"setup.py": PACKAGE.format("")}, ["pkg/__init__.py"]),
        ({"setup.py": PACKAGE.format("entry_points={'console_scripts': ['go=pkg.cli:main']}")}, ["pkg/cli.py", "pkg/__init__.py"]),
        ({"README.md": "    python train.py", "cudaenv.yml": "entry: [plot.py, pkg.cli]"}, ["plot.py", "pkg/cli.py"]),
    ],
)  # fmt: skip
def test_the_entry_points(tmp_path, files, expected):
    assert entries(tmp_path, SCRIPTS | files) == expected


def test_the_scripts_may_be_in_a_folder(tmp_path):
    files = {"docs/conf.py": "", "rl/ppo.py": "if __name__ == '__main__': pass", "rl/tools.py": ""}
    assert entries(tmp_path, files) == ["rl/ppo.py"]


def test_an_entry_point_that_is_named(tmp_path):
    assert entries(
        tmp_path, SCRIPTS | {"cudaenv.yml": "entry: eval.py"}, entries=["./plot.py"]
    ) == ["plot.py"]
    with pytest.raises(CudaenvError, match="no script or module") as caught:
        entries(tmp_path, {}, entries=["trian.py"])
    assert "train.py" in caught.value.hint.splitlines()[0]
    with pytest.raises(CudaenvError, match=r"cudaenv\.yml:1: the project has no script"):
        entries(tmp_path, {"cudaenv.yml": "entry: ../x.py"})


@pytest.mark.parametrize(
    ("text", "day", "python", "as_of"),
    [
        ("x = 1", "2019-03-01", "3.6", "2019-03-01"),
        ("if (x := 1): pass", "2019-03-01", "3.8", "2020-10-13"),
        ("print(f'{x=}')", "2020-06-01", "3.8", "2020-06-01"),
        ("print(f'x={x!r}')", "2019-03-01", "3.6", "2019-03-01"),
        ("def f(x: int | None): pass", "2021-01-01", "3.10", "2022-10-04"),
        ("def f(x: list[int]): pass", "2021-06-01", "3.9", "2021-06-01"),
        ("from __future__ import annotations\ndef f(x: int | None): pass", "2019-03-01", "3.7", "2019-03-01"),
        ("from functools import cache", "2021-06-01", "3.9", "2021-06-01"),
        ("import tomllib", "2023-06-01", "3.11", "2023-06-01"),
        ("from collections import Mapping", "2024-06-01", "3.9", "2024-06-01"),
        ("import time\ndef f(): time.clock()", "2022-06-01", "3.7", "2022-06-01"),
        ("x.cuda(async=True)", "2020-06-01", "3.6", "2020-06-01"),
        ("import cPickle", "2018-06-01", "2.7", "2018-06-01"),
        ("print 'a', 0755, 1L\ntry: exec 'x'\nexcept A, e: raise B, `e`", "2018-06-01", "2.7", "2018-06-01"),
        ("try: import cPickle\nexcept ImportError: import pickle", "2018-06-01", "3.6", "2018-06-01"),
    ],
)  # fmt: skip
def test_the_code_is_a_floor_for_the_python_and_the_date(tmp_path, text, day, python, as_of):
    plan = plan_of(commit(tmp_path, day, LISTED), {"train.py": f"import yaml\n{text}"})
    assert (str(plan.python.version), str(plan.date.day)) == (python, as_of)
    assert "yaml" in weights(plan.project.code)


def test_with_no_dated_line_the_code_gives_the_date(tmp_path):
    commit(
        tmp_path, "2023-03-01", {"setup.py": PACKAGE.format(""), "pkg/__init__.py": "import yaml"}
    )
    commit(tmp_path, "2025-03-01", {"README.md": "Cite us.", "other.py": ""})
    assert str(plan_of(tmp_path).date.day) == "2023-03-01"


def test_a_file_that_cannot_be_read_is_named_and_skipped(tmp_path):
    (tmp_path / "binary.py").write_bytes(b"\xff\x00")
    (tmp_path / "loop").symlink_to(".")
    (tmp_path / "knot.py").symlink_to("knot.py")
    files = {
        "train.py": "import broken, binary, large, deep, loop.loop.loop.a",
        "broken.py": "x = 1\ndef (",
        "large.py": "#" * (sources.LARGEST_SCRIPT + 1),
        "deep.py": "x = 1" + "+x" * 2000,
        "a.py": "import yaml\nfrom .loop import a",
    }
    code = code_of(tmp_path, files)
    reasons = {path.name: reason for path, reason in code.unreadable.items()}
    assert reasons.keys() == {"broken.py", "binary.py", "large.py", "deep.py"}
    assert reasons["broken.py"].startswith("line 2: ") and "1 MiB" in reasons["large.py"]
    assert weights(code) == {"yaml": "needed"}


def test_a_large_notebook_is_not_opened(tmp_path):
    with open(tmp_path / "train.ipynb", "w") as file:
        file.truncate(100 << 20)
    assert list(code_of(tmp_path, {}).unreadable.values()) == ["it is larger than 16 MiB"]


def test_only_the_start_of_a_data_folder_is_listed(tmp_path):
    (tmp_path / "data").mkdir()
    for number in range(tree.MOST_IN_A_FOLDER + 50):
        (tmp_path / f"data/{number}.jpg").touch()
    assert len(tree.entries_in(tmp_path / "data")) == tree.MOST_IN_A_FOLDER
