# Written by cudaenv (start hook, format 1). `cudaenv unbind` removes it.
"""Applies this environment's binding to a Python that nothing activated.

The loader reads LD_LIBRARY_PATH once, as a process starts. So where that must change, the same
Python is executed again with the same arguments.

This runs under Python 2.7 too, and imports next to nothing. Its text is the same for
every binding, because Python would keep the old bytecode of a file that was rewritten within a
second at the same size. The plan is read from comments at the end of the activate script.
"""

import os
import sys

_ACTIVATE_SCRIPT = b"__HOOK__"
_LIBRARY_PATH = b"LD_LIBRARY_PATH"
_RESTARTED = "_CUDAENV_RESTARTED"  # the process's id and name, from before it was executed again
_NOT_RESTARTED = (
    "cudaenv: this Python runs without its binding, because it could not be started again: %s\n"
    "Activate the environment first, or use `cudaenv run`.\n"
)
_has_run = []  # a venv's .pth files are read twice


def start():
    if _has_run:
        return
    _has_run.append(True)
    try:
        _start()
    except Exception:
        if os.environ.get("CUDAENV_VERBOSE") == "1":
            sys.excepthook(*sys.exc_info())


def _start():
    process, _, name = os.environ.pop(_RESTARTED, "").partition(":")
    if process == str(os.getpid()):
        _restore_name(name)
        return
    if os.environ.get("CUDAENV_NO_START_HOOK", "0") not in ("", "0"):
        return
    prefix = os.path.abspath(os.path.join(_encoded(__file__), b"../../../.."))
    # Not os.environ, to which Python may have added LC_CTYPE.
    entries = (entry.partition(b"=") for entry in _read("/proc/self/environ").split(b"\0"))
    before = {name: value for name, mark, value in entries if name and mark}
    plan = _read_plan(prefix)
    if _is_applied(plan, before) or not _is_usable(plan, prefix) or not _is_python_starting():
        return
    after = dict(before)
    _undo(after)
    _apply(plan, after)
    if after.get(_LIBRARY_PATH) == before.get(_LIBRARY_PATH):
        _update_variables(before, after)
    else:
        _restart(after)


def _encoded(text):
    return text if isinstance(text, bytes) else os.fsencode(text)


def _read(path):
    with open(path, "rb") as file:
        return file.read()


def _read_plan(prefix):
    """Each change by its variable's name: its verb, separator and value."""
    lines = _read(prefix + b"/" + _ACTIVATE_SCRIPT).split(b"\n")
    rows = [line.split(b"\t", 4)[1:] for line in lines if line.startswith(b"#start\t")]
    if rows[-1:] != [[b"end"]]:
        raise ValueError("cudaenv's activate script has no whole plan for the start hook")
    return {name: (verb, separator, value) for verb, name, separator, value in rows[:-1]}


def _is_applied(plan, variables):
    """Any view of this environment counts, so that a running job keeps its own after a rebind."""
    if variables.get(b"CUDAENV_PREFIX") != plan[b"CUDAENV_PREFIX"][2]:
        return False
    # sudo and screen take LD_LIBRARY_PATH out, and may leave the rest.
    libraries = variables.get(b"CUDAENV_VIEW", b"") + b"/lib64"
    return _LIBRARY_PATH not in plan or libraries in variables.get(_LIBRARY_PATH, b"").split(b":")


def _is_usable(plan, prefix):
    """Not if the environment was moved or copied, or its view is gone."""
    written_for, view = plan[b"CUDAENV_PREFIX"][2], plan[b"CUDAENV_VIEW"][2]
    return os.path.isdir(view) and os.path.samefile(written_for, prefix)


def _is_python_starting():
    """Not if a program embeds Python, or has added this folder to a Python that runs already."""
    program = os.path.realpath("/proc/self/exe")
    if os.path.basename(program).rstrip("0123456789.dmtu") != "python":
        return False
    frame = sys._getframe()
    while frame.f_back:
        frame = frame.f_back
    first_module = frame.f_globals.get("__name__")
    is_starting = first_module in ("site", "importlib._bootstrap", "_frozen_importlib")
    return is_starting and os.path.samefile(program, sys.executable)


def _undo(variables):
    """Takes out an inherited binding, as the deactivate script does."""
    for name in variables.pop(b"_CUDAENV_NAMES", b"").split(b":"):
        new = variables.pop(b"_CUDAENV_NEW_" + name, b"")
        old = variables.pop(b"_CUDAENV_OLD_" + name, b"")  # empty if unset, else "=" and the value
        separator = variables.pop(b"_CUDAENV_SEP_" + name, b"")
        now = variables.get(name)
        if now == new and not old:
            del variables[name]
        elif now == new and not separator:
            variables[name] = old[1:]
        elif now is not None and separator:
            variables[name] = _without(new, now, old[1:], separator)
    # A modulefile, a dotenv file or a Jupyter kernel leaves no record of what it set.
    view = variables.get(b"CUDAENV_VIEW")
    for name, value in list(variables.items()) if view else ():
        entries = value.split(b":")
        others = [entry for entry in entries if not (entry + b"/").startswith(view + b"/")]
        if not others:
            del variables[name]
        elif others != entries:
            variables[name] = b":".join(others)


def _without(entry, now, old, separator):
    whole = separator + entry + separator
    rest = (separator + now + separator).replace(whole, separator, 1)
    # The last copy of an entry that was there before is the user's own.
    if whole in separator + old + separator and whole not in rest:
        return now
    return rest[1:-1]


def _apply(plan, variables):
    """With the activate script's records, so that a child can take it out again."""
    for name, (verb, separator, value) in plan.items():
        old = variables.get(name)
        if verb == b"default" and old:
            continue
        variables[b"_CUDAENV_OLD_" + name] = b"" if old is None else b"=" + old
        variables[b"_CUDAENV_NEW_" + name] = value
        if verb == b"prepend":
            variables[b"_CUDAENV_SEP_" + name] = separator
            variables[name] = value + separator + old if old else value
        else:
            variables[name] = value
    variables[b"_CUDAENV_NAMES"] = b":".join(plan)


def _update_variables(before, after):
    variables = getattr(os, "environb", os.environ)
    for name in set(before) - set(after):
        variables.pop(name, None)
    for name, value in after.items():
        if before.get(name) != value:
            variables[name] = value


def _restart(variables):
    try:
        arguments = _command_line()[:-1].split(b"\0")
        # This also ends the loop where the loader drops LD_LIBRARY_PATH, as for a setuid Python.
        mark = _encoded(str(os.getpid())) + b":" + _read("/proc/self/comm")[:-1]
        variables[_encoded(_RESTARTED)] = mark
        if sys.version_info < (3, 4):  # noqa: UP036
            _close_own_files_on_exec()
        os.execve(sys.executable, arguments, variables)
    except Exception as error:  # such as arguments that leave no room for the binding's variables
        os.write(2, _encoded(_NOT_RESTARTED % error))


def _command_line():
    text = _read("/proc/self/cmdline")
    if len(text) != os.sysconf("SC_PAGE_SIZE"):
        return text
    # Linux before 4.2 cuts that file off after one page, but the whole text is still in memory.
    after_name = _read("/proc/self/stat").rpartition(b")")[2].split()
    start, end = map(int, after_name[45:47])  # arg_start and arg_end in proc(5)
    if end - start <= len(text):
        return text
    with open("/proc/self/mem", "rb", 0) as memory:
        memory.seek(start)
        return memory.read(end - start)


def _close_own_files_on_exec():
    """An old Python would pass on the two files that it is reading now."""
    import fcntl

    for number in os.listdir("/proc/self/fd"):
        if os.path.realpath("/proc/self/fd/" + number).endswith(("/site.py", "/00-cudaenv.pth")):
            fcntl.fcntl(int(number), fcntl.F_SETFD, fcntl.FD_CLOEXEC)


def _restore_name(name):
    """So that `top` and `pkill` still know a script by its own name."""
    with open("/proc/self/comm", "wb") as file:
        file.write(_encoded(name))
