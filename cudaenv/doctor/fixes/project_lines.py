"""In an environment that `sync` keeps, a fix changes the project's lines.

The next sync would undo what an installer does by hand.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from cudaenv.catalog.framework_wheels import name_in
from cudaenv.doctor.facts.values import SyncedProject
from cudaenv.doctor.fixes.steps import Advice, Bind, CondaCommand, Fix, FixStep, Pip, run

_INDEX_OPTIONS = ("--index-url", "--extra-index-url")


def adapted(fix: Fix, project: SyncedProject | None) -> Iterator[FixStep]:
    commands = [step for step in fix if isinstance(step, Pip | CondaCommand)]
    # Installing a package's own files again changes no version.
    has_removal = any(map(_is_removal, commands))
    changes = [step for step in commands if has_removal or "--force-reinstall" not in step.options]
    edits = list(_edits(changes, project)) if project else []
    if not edits or project is None:
        yield from fix
        return
    yield Advice("\n".join([*edits, *(["Then run `uv lock`."] if project.has_uv_lock else [])]))
    for step in changes:  # sync removes only what it has installed itself
        if _is_removal(step) and (own := set(step.packages) - set(project.lines)):
            yield step._replace(packages=tuple(sorted(own)))
    yield run("cudaenv", "sync", str(project.folder))
    # A sync binds what the new packages need.
    yield from (step for step in fix if step not in changes and not isinstance(step, Bind))


def _is_removal(step: Pip | CondaCommand) -> bool:
    return step.verb in ("uninstall", "remove")


def _edits(commands: Sequence[Pip | CondaCommand], project: SyncedProject) -> Iterator[str]:
    coming = {name_in(text) for step in commands if not _is_removal(step) for text in step.packages}
    for step in commands:
        for text in step.packages:
            name = name_in(text)
            place = project.lines.get(name)
            if _is_removal(step):
                yield from [f"Remove {name} from {place}."] if place and name not in coming else []
            elif step.verb == "update" or "--upgrade" in step.options:
                yield f"In {place or project.file}, ask for a later {name} than the lock has."
            elif text == name and place and isinstance(step, Pip) and step.beside:
                yield f"In {place}, allow another version of {name}."
            else:
                yield f"In {place}, write {text}" if place else f"Add to {project.file}: {text}"
        for name in filter(project.lines.__contains__, step.beside):
            yield f"In {project.lines[name]}, allow another version of {name}."
        for option, value in pairwise(step.options):
            if option in _INDEX_OPTIONS:
                yield f"Add to {project.file}: --extra-index-url {value}"
