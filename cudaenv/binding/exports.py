"""A binding for what starts without conda: modules, Jupyter, IDEs and cron.

An export names one view, so a rebind never changes a running job. The environment keeps a
note of each, which lets the doctor call it stale and makes `gc` spare its view.
"""

import json
import os
import re
from collections.abc import Callable, Mapping
from enum import Enum
from pathlib import Path
from urllib import parse

from cudaenv.binding import relocation, scripts, switch
from cudaenv.binding.shells import SH
from cudaenv.environments.base import Environment
from cudaenv.errors import CudaenvError
from cudaenv.model import Binding, Change, EnvPlan
from cudaenv.system import records, templates


class Format(str, Enum):
    MODULEFILE = "modulefile"
    KERNEL = "kernel"
    DOTENV = "dotenv"
    PROFILE = "profile"
    ENVRC = "envrc"


_HEADING = "Written by `cudaenv export` (format 1)"
# The environment's path, percent-encoded so that `conda create --clone` does not rewrite it.
_MADE_AT = "made_at"
_MOVED = "moved"  # in place of the latest view: the export names a path that is gone


def noted(environment: Environment) -> dict[str, list[str]]:
    """The views that the exports of each format name, the latest last."""
    record = records.read(environment.state / "exports.json", views=dict)
    if record is None:
        return {}
    views = {name: ids for name, ids in record["views"].items() if isinstance(ids, list) and ids}
    made_at = record.get(_MADE_AT)
    origin = _decoded(made_at) if isinstance(made_at, str) else relocation.moved_from(environment)
    if origin is None or environment.is_at(origin):
        return views
    if os.path.exists(origin):
        return {}  # this is a copy, and those exports are the original's
    return {name: [*ids, _MOVED] for name, ids in views.items()}


def _decoded(text: str) -> Path:
    return Path(os.fsdecode(parse.unquote_to_bytes(text).replace(b"\0", b"")))


def stale(environment: Environment, binding: Binding | None) -> list[str]:
    return [n for n, ids in noted(environment).items() if not binding or ids[-1] != binding.view]


def note(environment: Environment, kind: Format, view: str | None) -> None:
    """None forgets every export of this format."""
    with switch.editing(environment):
        views = noted(environment)
        earlier = [id_ for id_ in views.pop(kind.value, []) if id_ != view]
        views |= {kind.value: [*earlier, view]} if view else {}
        made_at = parse.quote(os.fsencode(environment.prefix), safe="")
        records.write(environment.state / "exports.json", {"views": views, _MADE_AT: made_at})


def plan_for(environment: Environment, binding: Binding | None, follow: bool) -> EnvPlan:
    """The binding's plan and the PATH that conda would add. `follow` names the link to
    whichever view is current."""
    own_bin = str(environment.prefix / "bin")
    if binding is None:
        return (Change("PATH", own_bin, ":"),)
    changes = {change.name: change for change in binding.plan}
    ahead = [changes["PATH"].value] if "PATH" in changes else []
    changes["PATH"] = Change("PATH", ":".join([*ahead, own_bin]), ":")
    view, current = str(environment.views / binding.view), str(environment.current)
    return tuple(
        change._replace(value=change.value.replace(view, current)) if follow else change
        for change in changes.values()
    )


def _tcl(text: str) -> str:
    """In ASCII, since Lmod reads the file as Latin-1."""
    quoted = re.sub(r'([\\"$\[\]{}])', r"\\\1", text)
    return '"' + re.sub(r"[^ -~]", lambda match: f"\\u{ord(match[0]):04x}", quoted) + '"'


def _modulefile(environment: Environment, summary: str, plan: EnvPlan, _: Mapping[str, str]) -> str:
    # Lmod turns Tcl into Lua without quoting these.
    if odd := re.search(r'["\\]|[^ -\ud7ff]', "".join(change.value for change in plan)):
        raise CudaenvError(
            f"a modulefile cannot hold the {odd[0]!r} in a path of {environment.prefix}",
            "Export a profile instead, or move the environment.",
        )
    lines = [templates.text("modulefile.tcl").rstrip()]
    lines.append(f"module-whatis {_tcl(f'{environment.prefix.name} with {summary}')}")
    for change in plan:
        verb = f"prepend-path -d {_tcl(change.separator)}" if change.separator else "setenv"
        line = f"{verb} {change.name} {_tcl(change.value)}"
        if change.is_default:  # the last test is for unloading
            now = f"env({change.name})"
            is_ours = f'![info exists {now}] || ${now} eq "" || ${now} eq {_tcl(change.value)}'
            line = f"if {{{is_ours}}} {{{line}}}"
        lines.append(line)
    return "\n".join(lines) + "\n"


def _values(plan: EnvPlan, shell: Mapping[str, str], quote: Callable[[str], str]) -> dict[str, str]:
    """For readers that know `${NAME}` but cannot leave out a separator. So a list goes on
    only where this shell has one of its own: an empty entry would mean the current folder.
    Likewise a default is left out where this shell has a value of its own."""
    values = {}
    for change in plan:
        had = shell.get(f"_CUDAENV_OLD_{change.name}", f"={shell.get(change.name, '')}")[1:]
        if change.is_default and had:
            continue
        tail = f"{change.separator}${{{change.name}}}" if change.separator and had else ""
        values[change.name] = quote(change.value) + tail
    return values


def _kernel(environment: Environment, summary: str, plan: EnvPlan, shell: Mapping[str, str]) -> str:
    python = str(environment.python)
    kernel = {
        "argv": [python, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": f"{environment.prefix.name} ({summary})",
        "language": "python",
        "env": _values(plan, shell, lambda text: text.replace("$", "$$")),
        "metadata": {"cudaenv": {"format": 1, "environment": str(environment.prefix)}},
    }
    return json.dumps(kernel, indent=1) + "\n"


def _dotenv(environment: Environment, _: str, plan: EnvPlan, shell: Mapping[str, str]) -> str:
    if "${" in os.fspath(environment.prefix):
        raise CudaenvError(
            f"a dotenv file cannot hold the `${{` in {environment.prefix}",
            "Export a profile instead.",
        )
    lines = [f"# {_HEADING}."]
    for name, value in _values(plan, shell, lambda text: re.sub(r'(["\\])', r"\\\1", text)).items():
        lines.append(
            f"{name}={value}" if re.fullmatch(r"[\w/.:=+${}-]*", value) else f'{name}="{value}"'
        )
    return "\n".join(lines) + "\n"


def _profile(_: Environment, __: str, plan: EnvPlan, ___: Mapping[str, str]) -> str:
    return f"# {_HEADING}.\n" + scripts.activate(SH, plan).partition("\n")[2]


def envrc(environment: Environment) -> str:
    """It names no view: direnv reads the hook again when a rebind has changed it."""
    hook, prefix = SH.quote(str(environment.sh_hook)), SH.quote(str(environment.prefix))
    lines = [f"# {_HEADING}.", f"PATH_add {prefix}/bin"]
    if not environment.runs_hooks:
        lines.append(f"export VIRTUAL_ENV={prefix}")
    # The hook warns if CONDA_PREFIX is another bound environment, taking that for a move.
    lines += [f"watch_file {hook}", f"if [ -f {hook} ]; then CONDA_PREFIX='' . {hook}; fi"]
    return "\n".join(lines) + "\n"


WRITERS = {
    Format.MODULEFILE: _modulefile,
    Format.KERNEL: _kernel,
    Format.DOTENV: _dotenv,
    Format.PROFILE: _profile,
}
