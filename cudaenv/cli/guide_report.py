"""What to install for a GPU, for people and as JSON."""

from typing import Any

from cudaenv.cli import output, render
from cudaenv.doctor import fix_text
from cudaenv.doctor.gpu_guide import Guide, Recommendation, Span
from cudaenv.listing import listed
from cudaenv.machine.host import Host


def _span_json(span: Span) -> dict[str, str | None]:
    return {name: version and str(version) for name, version in span._asdict().items()}


def _recommendation_json(item: Recommendation) -> dict[str, Any]:
    wheel = item.wheel
    if wheel is None:
        return {"framework": item.framework, "version": None, "command": None}
    return {
        "framework": item.framework,
        "version": str(wheel.release),
        "command": fix_text.render(item.steps, None),
        "cuda": str(wheel.cuda),
        "driver": item.driver and str(item.driver),
        "python": _span_json(Span(wheel.oldest_python, wheel.newest_python)),
    }


def as_json(guide: Guide) -> dict[str, Any]:
    return {
        "cuda": _span_json(guide.cuda),
        "driver": _span_json(guide.driver),
        "cudnn": _span_json(guide.cudnn),
        "frameworks": list(map(_recommendation_json, guide.recommendations)),
    }


def _span_text(span: Span) -> str:
    if span.is_empty:
        return "none supports all of these GPUs"
    if span.oldest and span.newest:
        return f"{span.oldest} to {span.newest}"
    if span.newest:
        return f"{span.newest} or older"
    return f"{span.oldest} or later" if span.oldest else "not known to cudaenv"


def _recommendation_text(item: Recommendation) -> str:
    wheel = item.wheel
    if wheel is None:
        return f"{item.framework}: cudaenv knows no build that fits"
    needs = [
        f"Python {wheel.oldest_python} to {wheel.newest_python}",
        f"driver {item.driver} or later" if item.driver else "",
        "" if item.is_native else "older than this GPU, so its first start is slow",
    ]
    summary = f"# for CUDA {wheel.cuda}; {'; '.join(filter(None, needs))}"
    return f"{item.framework}: {fix_text.render(item.steps, None)}\n{output.styled(summary, 'dim')}"


def show(guide: Guide | None, host: Host) -> None:
    names = listed((gpu.name for gpu in host.gpus), most=8)
    if guide is None:
        print(f"\ncudaenv does not know which CUDA supports {names}.")
        return
    capabilities = listed((str(gpu.capability) for gpu in host.gpus), most=8)
    print(f"\n{output.styled(f'What to install for {names}', 'bold')}")
    cuda = _span_text(guide.cuda)
    newest = guide.newest_cuda_for_driver
    if newest and not (guide.cuda.newest and guide.cuda.newest <= newest):
        cuda += f"; driver {host.driver} is for CUDA {newest}, and runs no later major version"
    lines = [
        f"capability: {capabilities}",
        f"CUDA: {cuda}",
        f"driver: {_span_text(guide.driver)}",
        f"cuDNN: {_span_text(guide.cudnn)}",
        *map(_recommendation_text, guide.recommendations),
    ]
    render.labelled(lines, 2)
    if host.driver is None:
        print(
            "\nThese are the newest builds. For those that fit your driver, add: --driver VERSION"
        )
