"""Runs import tests in turn, under the environment's own Python, which may be 2.7.

It stops at the first that fails. A mark on stderr before each, and one at the end, tell how far
it came.
"""

import importlib
import os
import re
import resource
import signal
import sys
import types

A, B, PRODUCT = [[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]], [[19.0, 22.0], [43.0, 50.0]]


def expect(found, wanted=PRODUCT):
    if found != wanted:
        raise ValueError("wrong result: " + repr(found)[:200])


def installed(name):
    """Whether there is such a module. It is not imported, so a broken one counts too."""
    return any(os.path.exists(os.path.join(folder, name)) for folder in sys.path)


def made_late(module, name):
    """Whether the module's own code may set the name later, as after a call of init()."""
    path = re.sub(r"\.pyc$", ".py", vars(module).get("__file__") or "")
    if not path.endswith(".py") or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        text = file.read().decode("latin-1")
    return re.search(r"(?m)^[ \t]+(global\b|setattr\(|globals\(\)\[).*\b" + name + r"\b", text)


def lacking_start(dotted):
    """Only modules are searched, since an object may get its attributes as the program runs."""
    parts = dotted.split(".")
    found = importlib.import_module(parts[0])
    for count, part in enumerate(parts[1:], 2):
        name = ".".join(parts[:count])
        if not isinstance(found, types.ModuleType):
            return None
        if hasattr(found, part):
            found = getattr(found, part)
            continue
        try:
            found = importlib.import_module(name)
        except (ImportError, AttributeError) as error:
            return name if part in str(error) and not made_late(found, part) else None
    return None


def look_up(names):
    lacking = set()
    for dotted in names:
        try:
            lacking.add(lacking_start(dotted))
        except Exception:  # a name that is loaded on demand may need anything
            continue
    if lacking - {None}:
        raise NameError("lacking: " + " ".join(sorted(lacking - {None})))


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    mark, seconds, sources = sys.argv[1].encode(), float(sys.argv[2]), sys.argv[3:]
    del sys.argv[1:]  # some packages parse the arguments as they are imported
    marks = os.dup(2)
    for source in sources:
        os.write(marks, mark)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        exec(source, {"A": A, "B": B, "expect": expect, "installed": installed, "look_up": look_up})
    os.write(marks, mark)
    os._exit(0)  # shutting down a framework takes long, and is not what is tested
