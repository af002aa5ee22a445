"""Bindings and findings, for people and as JSON."""

from collections.abc import Iterable, Sequence
from typing import Any

from cudaenv.cli import output
from cudaenv.doctor.findings import Finding, Severity
from cudaenv.environments.base import Environment
from cudaenv.model import Binding
from cudaenv.workflows.console import Note

_INDENT = 9
_LONGEST_LABEL = 18


def binding_json(binding: Binding | None) -> dict[str, Any]:
    if binding is None:
        return {"binding": None}
    return {
        "binding": {
            str(kind): {"version": str(pin.version), "path": str(pin.path)}
            for kind, pin in binding.components.items()
        },
        "view": str(binding.view_path),
        "build_only": binding.request.build_only,
        "prepend_bin": binding.request.prepend_bin,
        "gpus": list(binding.request.gpus),
        "always": binding.request.always,
    }


def mode(binding: Binding) -> str:
    flags = {
        "build only": binding.request.build_only,
        "prepend bin": binding.request.prepend_bin,
        "always": binding.request.always,
    }
    given = ", ".join(name for name, is_on in flags.items() if is_on)
    return f" ({given})" if given else ""


def how_to_use(environment: Environment, binding: Binding) -> None:
    from cudaenv.binding import commands

    if binding.request.always:
        print("Its Python has the binding, however it is started.")
    if environment.runs_hooks:
        lead = "This shell gets it after" if environment.is_active else "To use it"
        lead += " in a shell" if binding.request.always and not environment.is_active else ""
        print(f"{lead}: {commands.activate(environment)}")
    else:
        print("A shell does not get CUDA_HOME from a venv. For make, cmake and other programs:")
        print(f"  {commands.on('run', environment, '--', 'COMMAND')}")
        print(f"  {commands.export(environment, 'envrc')} >> .envrc  # with direnv")


def notes(items: Iterable[Note]) -> None:
    for note in items:
        output.tell(note.level, note.message, note.hint)


def labelled(lines: Iterable[str], indent: int) -> None:
    """Lines of the form `label: text`, in two columns. The text is never folded."""
    rows = []
    for line in lines:
        label, colon, text = line.partition(": ")
        is_label = colon and len(label) <= _LONGEST_LABEL and "/" not in label
        rows.append((label, text) if is_label else ("", line))
    width = max((len(label) for label, _ in rows), default=0)
    for label, text in rows:
        start = f"{output.styled(label.ljust(width), 'dim')}  " if label else ""
        print(" " * indent + start + text.replace("\n", "\n" + " " * (indent + width + 2)))


def finding(item: Finding) -> None:
    severity = output.styled(item.severity.value.ljust(_INDENT), item.severity.value)
    lines = output.wrapped(f"{item.message}  [{item.id}]", _INDENT)
    head, _, tag = lines.rpartition("[")
    print(f"\n{severity}{head}{output.styled('[' + tag, 'dim')}")
    fix = [f"fix: {item.fix}"] if item.steps else []
    labelled([*item.evidence, *fix], _INDENT)


def findings(items: Sequence[Finding], ending: str) -> None:
    for item in items:
        finding(item)
    counts = [
        output.counted(count, severity.value)
        for severity in (Severity.ERROR, Severity.WARNING)
        if (count := sum(item.severity is severity for item in items))
    ]
    summary = ", ".join(filter(None, [*(counts or [output.styled("no problems", "ok")]), ending]))
    print(f"\n{summary}" if items else summary)
