"""Runs import tests in turn, under the environment's own Python, which may be 2.7.

It stops at the first that fails. A mark on stderr before each, and one at the end, tell how far
it came.
"""

import os
import resource
import signal
import sys

A, B, PRODUCT = [[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]], [[19.0, 22.0], [43.0, 50.0]]


def expect(found, wanted=PRODUCT):
    if found != wanted:
        raise ValueError("wrong result: " + repr(found)[:200])


def installed(name):
    """Whether there is such a module. It is not imported, so a broken one counts too."""
    return any(os.path.exists(os.path.join(folder, name)) for folder in sys.path)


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
        exec(source, {"A": A, "B": B, "expect": expect, "installed": installed})
    os.write(marks, mark)
    os._exit(0)  # shutting down a framework takes long, and is not what is tested
