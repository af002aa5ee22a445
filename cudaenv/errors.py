"""The failures that users are told about."""


class CudaenvError(Exception):
    """A cause, and the next step to take."""

    exit_code = 1

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class UsageError(CudaenvError):
    """The command was typed wrongly."""

    exit_code = 2


class FormatError(CudaenvError):
    """A file does not hold what it should."""


class NewerFormatError(FormatError):
    """A later release wrote this file, so this one must leave it alone."""

    def __init__(self, path: object, found: object) -> None:
        super().__init__(
            f"{path} has format {found}, which a newer cudaenv wrote",
            "Upgrade cudaenv. Nothing was changed.",
        )


class CondaError(CudaenvError):
    """conda ran, and failed."""


class InstallerError(CondaError):
    """conda, pip or uv failed on a user's environment. The caller explains its output."""

    def __init__(self, message: str, output: str) -> None:
        super().__init__(message, "\n".join(output.strip().splitlines()[-20:]))
        self.output = output


class CutShortError(CudaenvError):
    """A full disk or a kill stopped an installer, which may have left half a package."""


class SolveError(CondaError):
    """conda found no set of packages for a request."""


class WrongHashError(CudaenvError):
    """A file is not the one that a line or a lock states. Nothing repairs that."""

    def __init__(self, refusal: str, details: list[str]) -> None:
        advice = (
            "It is not the file that the project's line or lock states. If you trust this one, "
            "change the line's hash, or delete the lock and sync again."
        )
        hint = "\n".join([*(f"  {line}" for line in details), advice])
        super().__init__(f"{refusal}, because its hash does not match", hint)


class BusyError(CudaenvError):
    """Another process holds a lock."""


class ArchiveError(CudaenvError):
    """A download cannot be unpacked."""


class ElfError(CudaenvError):
    """A file is not a usable ELF object."""


def did_you_mean(word: str, choices: list[str]) -> str:
    """A sentence that names the nearest choices, or nothing."""
    from difflib import get_close_matches

    near = get_close_matches(word.lower(), choices, n=3, cutoff=0.5)
    return f"Did you mean {' or '.join(near)}? " if near else ""
