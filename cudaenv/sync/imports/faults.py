"""Runs a project's import statements and looks up its names. None of its own code is run."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cudaenv.catalog import standard_library
from cudaenv.conflicts import tracebacks, wishes
from cudaenv.conflicts.tracebacks import Frame, Raised
from cudaenv.packages import import_test
from cudaenv.packages.import_test import ImportOutcome, ImportResult, ImportTest
from cudaenv.projects.code.project_code import ProjectCode, Use, Weight

_MOST_NAMES = 2000
_LONGEST_CAUSE = 300
_NAMES = "the names"
_OUR_FRAME = re.compile(r'(?m)^  File "<string>", line \d+, in <module>\n(    .*\n)*')
# The check's own safety and the loader are not the project's to set.
_NOT_TAKEN_OVER = re.compile(r"(LD_|PYTHON|CUDA|.*PATH$|.*HOME$|.*DIR$|.*[=\0]|$)")


class Fault(NamedTuple):
    use: Use
    cause: str  # one line
    raised: Raised | None = None  # its frames begin at the project's line

    @property
    def is_error(self) -> bool:
        return self.use.weight is Weight.NEEDED


class Checked(NamedTuple):
    faults: Sequence[Fault] = ()
    unchecked: Sequence[Fault] = ()  # for want of a network, a display or a GPU


def check(code: ProjectCode, python: Path, variables: Mapping[str, str]) -> Checked:
    statements = _statements(code)
    own = {
        k: v for k, v in code.variables.items() if not _NOT_TAKEN_OVER.match(k) and "\0" not in v
    }
    tests, tops = list(_tests(statements)), {use.top for use in statements}
    names = [use for use in code.uses.values() if use.top in tops and _is_looked_up(use)]
    names = sorted(names, key=lambda use: -use.weight)[:_MOST_NAMES]
    if names:
        source = import_test.source_to_look_up(dict.fromkeys(use.name for use in names))
        tests.append(ImportTest(_NAMES, _NAMES, source))
    by_text = {use.line.text: use for use in statements}
    by_text |= {
        f"import {u.top}": u for u in reversed(statements) if f"import {u.top}" not in by_text
    }
    faults: list[Fault] = []
    unchecked: list[Fault] = []
    for result in import_test.run(tests, python, {"MPLBACKEND": "Agg", **variables, **own}, set()):
        if result.name == _NAMES:
            faults += _lacking(import_test.lacking_in(result), names)
        elif result.outcome is not ImportOutcome.PASSED:
            fault = _fault(_heaviest(result, by_text[result.name], statements), result)
            wish = wishes.wish_in(fault.raised.causes()[0]) if fault.raised else None
            # The project's own code brings such a name back before it comes to this line.
            is_patched = wish is not None and wish.name in code.assigned
            (faults if result.is_failure and not is_patched else unchecked).append(fault)
    return Checked(sorted(faults, key=lambda fault: -fault.use.weight), unchecked)


def lacking(names: Collection[str], python: Path, variables: Mapping[str, str]) -> list[str]:
    """The start of each of these dotted names that the installed packages do not have."""
    test = ImportTest(_NAMES, _NAMES, import_test.source_to_look_up(names))
    results = import_test.run([test], python, {"MPLBACKEND": "Agg", **variables}, set())
    return [start for result in results for start in import_test.lacking_in(result)]


def _is_in_every_python(use: Use) -> bool:
    return bool(standard_library.pythons_with(use.top)) and not standard_library.bounds_for(
        use.name
    )


def _statements(code: ProjectCode) -> list[Use]:
    sure = (use for use in code.imports if use.weight >= Weight.SIDE)
    of_python = (u for u in code.uses.values() if standard_library.pythons_with(u.top))
    found = [use for use in sure if not _is_in_every_python(use)]
    # A name of the standard library is looked up only if its module is imported.
    found += (
        Use(use.top, replace(use.line, text=f"import {use.top}"), Weight.LIKELY, module=use.top)
        for use in of_python
        if _is_looked_up(use) and standard_library.is_in_every_python(use.top)
    )
    return sorted(found, key=lambda use: -use.weight)


def _is_looked_up(use: Use) -> bool:
    is_run = use.module and use.weight >= Weight.SIDE
    return bool(use.weight) and not is_run and "." in use.name and not _is_in_every_python(use)


def _tests(statements: Sequence[Use]) -> Iterator[ImportTest]:
    """A package that cannot be imported fails once, and not for each of its statements."""
    seen = set()
    for use in statements:
        first = f"import {use.top}"
        for text in (text for text in dict.fromkeys((first, use.line.text)) if text not in seen):
            seen.add(text)
            yield ImportTest(text, text, text, frozenset([first]) - {text})


def _heaviest(result: ImportResult, use: Use, statements: Sequence[Use]) -> Use:
    """Where the package itself fails, every entry point that imports it does."""
    if result.name != f"import {use.top}":
        return use
    same = [each for each in statements if each.top == use.top]
    return same[0]._replace(entries=frozenset(path for each in same for path in each.entries))


def _fault(use: Use, result: ImportResult) -> Fault:
    line = use.line
    frame = f'  File "/project", line {line.number}, in <module>\n    {result.name}\n'
    ending = tracebacks.ending_of(_OUR_FRAME.sub(lambda _: frame, result.output))
    raised = ending.raised if ending and result.outcome is ImportOutcome.FAILED else None
    # A message may begin on its second line.
    is_bare = raised and result.cause.strip().endswith(":")
    return Fault(
        use, raised.headline[:_LONGEST_CAUSE] if raised and is_bare else result.cause, raised
    )


def _lacking(starts: Sequence[str], names: Sequence[Use]) -> Iterator[Fault]:
    for start in starts:
        same = [use for use in names if f"{use.name}.".startswith(f"{start}.")]
        module, _, name = start.rpartition(".")
        frame = Frame("/project", 0, "<module>")
        raised = Raised("AttributeError", f"module {module!r} has no attribute {name!r}", (frame,))
        entries = frozenset(path for use in same for path in use.entries)
        yield from (
            Fault(u._replace(name=start, entries=entries), raised.text, raised) for u in same[:1]
        )
