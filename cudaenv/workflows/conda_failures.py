"""Says why conda failed, with the project's lines that cause it and what to change."""

from collections.abc import Iterator

from cudaenv.catalog import conda_substitutes
from cudaenv.environments.conda_calls import Conda
from cudaenv.environments.conda_messages import CondaFailure
from cudaenv.errors import CudaenvError
from cudaenv.workflows import conda_channels, install_job
from cudaenv.workflows.install_job import InstallJob

_TRUST_CERTIFICATE = (
    "The server's certificate is not trusted. Behind a proxy, name the file with your site's "
    "certificates in ~/.condarc, as in: ssl_verify: /etc/ssl/certs/ca-certificates.crt"
)


def explained(job: InstallJob, program: Conda, failure: CondaFailure) -> CudaenvError:
    if not failure.is_solve:
        causes = [line for line in job.project.channels if f"/{line.text}/" in failure.reason]
        advice = ["Fix that, and run the command again."]
        if failure.distrusts_certificate:
            causes, advice = [], [_TRUST_CERTIFICATE]
        elif causes:
            advice = ["If this channel cannot be reached from here, remove its line."]
        said = install_job.end_of(failure.reason)
        return job.failure(f"{program.name} install failed", said, causes, advice)
    names = failure.missing or failure.conflicting
    causes = [d.line for d in job.project.conda if d.name in names]
    message = f"{program.name} found no set of packages that fits all the lines"
    if failure.missing:
        message = (
            f"conda's channels do not have {', '.join(failure.missing[:5])} as it is asked for"
        )
    said = install_job.start_of(failure.reason)
    return job.unsolvable(message, said, causes, _advice(job, program, failure))


def _advice(job: InstallJob, program: Conda, failure: CondaFailure) -> Iterator[str]:
    channels = conda_channels.names(job.project, program)
    if not failure.missing:
        yield "Loosen or remove the version in one of these lines."
        if "python" in failure.conflicting and not job.locked:
            yield "If it is the Python that does not fit, choose another with --python VERSION."
        return
    for name in failure.missing[:5]:
        substitute = conda_substitutes.of_package(name)
        if substitute.channel and substitute.channel not in channels:
            yield f"{name} is also in the channel {substitute.channel}: add that under `channels:`."
        elif substitute.pip_name and not job.locked:
            yield f"pip has {name} as {substitute.pip_name}: move the line under `- pip:`."
    if "conda-forge" not in channels:
        yield "conda-forge has most packages: add it under `channels:`."
    if not job.locked:
        yield "Check the name and the version. If pip has the package, move it under `- pip:`."
