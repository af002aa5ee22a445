"""Which exception ended the job, in logs as launchers and notebooks write them."""

import pytest

from cudaenv.conflicts import wishes
from cudaenv.conflicts.tracebacks import Frame, Raised, ending_of

MESSAGE = "cannot import name 'old' from 'hub' (/e/site-packages/hub/__init__.py)"
PLAIN = f"""Traceback (most recent call last):
  File "train.py", line 3, in <module>
    import models
  File "/e/site-packages/models/load.py", line 28, in <module>
    from hub import old
    ^^^^^^^^^^^^^^^^^^^
ImportError: {MESSAGE}
"""
LAST = Frame("/e/site-packages/models/load.py", 28, "<module>", "from hub import old")
IPYTHON = f"""ImportError                               Traceback (most recent call last)
Cell In[1], line 1
----> 1 import models

File /e/site-packages/models/load.py:28
     27 import os
---> 28 from hub import old
     29 import re

ImportError: {MESSAGE}
"""
OLD_IPYTHON = IPYTHON.replace("File ", "").replace(".py:28", ".py in <module>")
RICH = f"""╭──── Traceback (most recent call last) ────╮
│ /e/site-packages/models/load.py:28 in <module>   │
│    27 import os                                  │
│ ❱  28 from hub import old                        │
╰──────────────────────────────────────────────────╯
ImportError: {MESSAGE}
"""
PYTEST = f"""/e/site-packages/models/load.py:28: in <module>
    from hub import old
E   ImportError: {MESSAGE}"""


def traceback(last, file="other.py"):
    return f'Traceback (most recent call last):\n  File "{file}", line 1, in f\n    g()\n{last}\n'


def prefixed(prefix, text):
    return "".join(f"{prefix.format(n)}{line}\n" for n, line in enumerate(text.splitlines()))


def mixed(*texts):
    """Line by line, as several processes write to one file."""
    columns = [text.splitlines() for text in texts]
    rows = (column[n : n + 1] for n in range(max(map(len, columns))) for column in columns)
    return "".join(f"{line}\n" for row in rows for line in row)


OTHER = traceback("KeyError: 'x'")
TORCHRUN = traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ") + (
    "=====\nRoot Cause (first observed failure):\n[0]:\n  rank      : 1 (local_rank: 1)"
)
LOGS = {
    "plain": PLAIN,
    "Windows": PLAIN.replace("\n", "\r\n"),
    "no indentation": "\n".join(line.strip() for line in PLAIN.splitlines()),
    "IPython": IPYTHON,
    "old IPython": OLD_IPYTHON,
    "rich": RICH,
    "pytest": PYTEST,
    "pip": prefixed("      ", PLAIN) + "  note: This error originates from a subprocess",
    "srun": mixed(prefixed(" 9: ", PLAIN), prefixed("10: ", PLAIN)) + "\nsrun: error: n1: exit 1",
    "times": prefixed("2026-01-02T03:04:{}.5Z ", PLAIN),
    "a worker": prefixed("(Worker pid=7) ERROR 03-01 12:00:0{} [core.py:387] ", PLAIN),
    "no prefix": mixed(PLAIN, PLAIN),
    "an earlier one": OTHER + "going on\n" + PLAIN,
    "one at the exit": PLAIN + "Exception ignored in: <function f>\n" + OTHER,
    "a thread's": PLAIN + "Exception in thread Thread-1:\n" + OTHER,
    "a launcher's": PLAIN + traceback("subprocess.CalledProcessError: Command '[]' returned 1"),
    "a peer's": PLAIN + traceback("RuntimeError: [pair.cc:534] Connection closed by peer"),
    "torchrun's first rank": prefixed("[rank1]: ", PLAIN) + prefixed("[rank0]: ", OTHER) + TORCHRUN,
    "ranks mixed": mixed(prefixed("[rank1]: ", PLAIN), prefixed("[rank0]: ", OTHER)) + TORCHRUN,
}


@pytest.mark.parametrize("name", LOGS)
def test_the_exception_and_its_last_frame(name):
    raised = ending_of(LOGS[name]).raised
    assert (raised.kind, raised.message.splitlines()[0]) == ("ImportError", MESSAGE)
    assert raised.frames[-1] == LAST


def test_a_cause_belongs_to_its_exception_and_one_that_was_handled_does_not():
    direct = "\nThe above exception was the direct cause of the following exception:\n\n"
    during = "\nDuring handling of the above exception, another exception occurred:\n\n"
    kinds = [
        [each.kind for each in ending_of(PLAIN + link + OTHER).raised.causes()]
        for link in (direct, during)
    ]
    assert kinds == [["ImportError", "KeyError"], ["KeyError"]]


def test_a_log_with_no_exception():
    assert ending_of("INFO: step 1\nWARNING: slow\nError: 3\nNote: ValueError is common") is None


def test_what_a_terminal_would_obey_is_dropped():
    assert ending_of("ValueError: a\x1b]0;title\x07b").raised.message == "a]0;titleb"


@pytest.mark.parametrize(
    ("message", "code", "name"),
    [
        ("No module named 'a.b'", "", "a.b"),
        ("No module named b", "import a.b", "a.b"),
        ("cannot import name 'c' from 'a.b' (unknown location)", "", "a.b.c"),
        ("cannot import name c", "from a.b import d, c", "a.b.c"),
        ("module \u2018a\u2019 has no attribute \u2018c\u2019", "", "a.c"),
        ("'module' object has no attribute 'c'", "x = a.b.c(1)", "a.b.c"),
        ("module 'tensorflow._api.v2.train' has no attribute 'S'", "", "tensorflow.train.S"),
        ("`np.Inf` was removed in the NumPy 2.0 release.", "", "numpy.Inf"),
        ("'Table' object has no attribute 'append'", "", "Table.append"),
        ("Client.__init__() got an unexpected keyword argument 'k'", "", "Client.k"),
        ("__init__() got an unexpected keyword argument 'k'", "c = h.Client(k=1)", "Client.k"),
    ],
)
def test_the_name_that_was_wanted(message, code, name):
    assert wishes.wish_in(Raised("E", message, (Frame("f.py", 1, "f", code),))).name == name


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        (
            "a>=0.11,!=0.11.3,<0.14 is required, but found a==0.15.0.",
            [("a", ">=0.11,!=0.11.3,<0.14")],
        ),
        ("Numba needs NumPy 1.24 or less", [("NumPy", "<=1.24.99")]),
        ("This requires TensorFlow version >= 2.4; Detected 2.2.0.", [("TensorFlow", ">=2.4")]),
        ("we now require users to upgrade torch to at least v2.6 in order", [("torch", ">=2.6")]),
        ("A==2.2 is used but unfit. Please install a>=2.0rc4, <2.2.", [("a", ">=2.0rc4,<2.2")]),
        ("index>=3 is out of range", []),
    ],
)
def test_the_version_that_was_wanted(message, wanted):
    assert list(wishes.versions_in(Raised("E", message))) == wanted
