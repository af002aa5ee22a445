"""`list`."""

import os
from pathlib import Path
from typing import Annotated, Any

from cudaenv.cli import options, output
from cudaenv.errors import UsageError
from cudaenv.model import Component, Kind
from cudaenv.versions import Version


def list_command(
    sizes: Annotated[
        bool, options.flag("--sizes", "Show the disk space of each, and of projects and caches.")
    ] = False,
    available: Annotated[
        bool, options.flag("--available", "Show what can be installed, with no network.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Show the components on this machine, and who uses each.

    \b
    Examples:
      cudaenv list --sizes
      cudaenv list --available
    """
    if available and sizes:
        raise UsageError("--available cannot be used with --sizes", "Remove one of them.")
    if available:
        _list_available(json)
        return
    from cudaenv.binding import registry
    from cudaenv.components import component_files, discovery
    from cudaenv.environments import lookup
    from cudaenv.machine import host
    from cudaenv.store import repair
    from cudaenv.system import config

    settings = config.load()
    inventory = discovery.discover(settings)
    damaged = {problem.subject: problem for problem in repair.problems(settings)}
    troubles = [*damaged.values(), *(p for p in inventory.problems if p.subject not in damaged)]
    bound, driver = list(registry.bindings()), host.driver_version()
    rows = []
    for c in sorted(inventory.components, key=lambda c: (list(Kind).index(c.kind), c.version)):
        users = registry.users(c, bound)
        row = _described(c, driver) | {"used_by": [str(user.prefix) for user in users]}
        row |= {"size": component_files.size(c)} if sizes else {}
        rows.append((row, lookup.names(users)))
    more = _disk() if sizes else {}
    if json:
        problems = [{"path": str(p.subject), "message": p.message} for p in troubles]
        output.document({"components": [row for row, _ in rows], "problems": problems} | more)
    else:
        _show(rows)
        _show_disk(more)
    for problem in troubles:
        output.tell("warning", f"{problem.subject} {problem.message}")


def _disk() -> dict[str, list[dict[str, Any]]]:
    from cudaenv.workflows import disk

    def sized(path: Path) -> dict[str, Any]:
        size = disk.size_of(path)
        return {"path": str(path), "size": size.total, "own_size": size.own}

    environments = [
        {
            "name": each.environment.name,
            "project": str(each.project),
            "project_gone": each.is_orphan,
        }
        | sized(each.environment.prefix)
        for each in disk.project_environments()
    ]
    caches = [{"name": cache.name} | sized(cache.path) for cache in disk.used_caches()]
    return {"environments": environments, "caches": caches}


def _show_disk(found: dict[str, list[dict[str, Any]]]) -> None:
    def sizes(row: dict[str, Any]) -> list[str]:
        return [row["name"], output.size(row["size"]), output.size(row["own_size"])]

    projects = [
        [*sizes(row), row["project"] + ("  (gone)" if row["project_gone"] else "")]
        for row in found.get("environments", ())
    ]
    caches = [[*sizes(row), row["path"]] for row in found.get("caches", ())]
    for what, where, rows in (("environment", "project", projects), ("cache", "folder", caches)):
        if rows:
            print()
            output.table([[what, "size", "not shared", where], *rows], heading=True)
    if projects or caches:
        print("\nTo see what can be freed, and how: cudaenv gc --dry-run")


def _list_available(json: bool) -> None:
    from cudaenv.workflows import install_components

    rows, groups = [], dict[tuple[str, str, str], list[str]]()
    for source, listed in install_components.available():
        row: dict[str, Any] = {"kind": str(listed.kind), "version": str(listed.version)}
        row["source"], remark = source.name, ""
        if listed.kind is Kind.CUDA:
            row["compiler"] = listed.has_compiler
            remark = "with nvcc" if listed.has_compiler else "no nvcc"
        if listed.cudas:
            row["cudas"] = list(map(str, listed.cudas))
            remark = f"for CUDA {', '.join(row['cudas'])}"
        if listed.implementation:
            row["flavour"] = remark = str(listed.implementation)
        rows.append(row)
        groups.setdefault((row["kind"], source.name, remark), []).append(row["version"])
    if json:
        output.document({"available": rows})
        return
    for (kind, source_name, remark), versions in groups.items():
        print(
            output.styled(", ".join(filter(None, [f"{kind} from {source_name}", remark])), "bold")
        )
        print(f"  {output.wrapped(' '.join(versions), 2)}")
    print("To install one: cudaenv install KIND VERSION [--from SOURCE]")


def _described(component: Component, driver: Version | None) -> dict[str, Any]:
    from cudaenv.binding import component_record
    from cudaenv.components import compatibility

    is_judged = driver and component.kind is Kind.CUDA
    return {
        "kind": str(component.kind),
        "version": str(component.version),
        "path": str(component.path),
        "found_by": component.variable or str(component.found_by),
        "aliases": list(map(os.fspath, component.aliases)),
        "other_versions": {name: str(v) for name, v in component.other_versions.items()},
        "flavour": component_record.flavour(component.implementation, component.completeness),
        "built_for": component.built_for and str(component.built_for),
        "driver_runs": compatibility.driver_runs(driver, component.version)
        if driver and is_judged
        else None,
    }


def _show(rows: list[tuple[dict[str, Any], list[str]]]) -> None:
    lines = []
    for row, users in rows:
        remarks = [
            output.size(row["size"]) if "size" in row else "",
            row["flavour"],
            f"for CUDA {row['built_for']}" if row["built_for"] else "",
            *(f"{name} {version}" for name, version in row["other_versions"].items()),
            *(f"also {alias}" for alias in row["aliases"]),
            f"found by {row['found_by']}",
            "this driver cannot run it" if row["driver_runs"] is False else "",
            f"used by {' '.join(users)}" if users else "",
        ]
        lines.append([row["kind"], row["version"], row["path"]])
        lines.append(["", "", output.styled(", ".join(filter(None, remarks)), "dim")])
    output.table(lines)
    if all(row["kind"] != Kind.CUDA for row, _ in rows):
        print("No CUDA toolkit was found. To get one: cudaenv install cuda VERSION")
