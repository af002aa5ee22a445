"""Which Pythons have a module or a name of the standard library."""

from functools import cache

import stdlibs

from cudaenv.catalog import release_dates, removed_names
from cudaenv.catalog._data import table
from cudaenv.versions import Version

_ALWAYS = frozenset({"__main__"})


@cache
def _modules() -> dict[Version, frozenset[str]]:
    """Oldest first. A Python that stdlibs does not know yet is left out."""
    known = (r.version for r in release_dates.pythons() if str(r.version) in stdlibs.KNOWN_VERSIONS)
    return {python: stdlibs.stdlib_module_names(str(python)) | _ALWAYS for python in known}


@cache
def pythons_with(top: str) -> tuple[Version, ...]:
    return tuple(python for python, modules in _modules().items() if top in modules)


def is_in_python_3(top: str) -> bool:
    return any(python.major > 2 for python in pythons_with(top))


def is_in_every_python(top: str) -> bool:
    return len(pythons_with(top)) == len(_modules())


@cache
def _added() -> dict[str, str]:
    return {
        f"{row['module']}.{name}": row["python"]
        for row in table("new_python_names")
        for name in row["names"].split()
    }


def bounds_for(dotted: str) -> str:
    """Such as >=3.8 or <3.12. Empty if every Python has it, as far as the catalog knows."""
    parts, every = dotted.split("."), list(_modules())
    having = pythons_with(parts[0])
    if added := _added().get(".".join(parts[:2])):
        return f">={added}"
    if removed := removed_names.of_name(dotted):
        return removed.bounds
    if having and having[-1] != every[-1]:
        return f"<{every[every.index(having[-1]) + 1]}"
    return f">={having[0]}" if having and having[0] != every[0] else ""
