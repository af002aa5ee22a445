"""Which packages `--imports` imports, by which modules, and in what order."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from cudaenv.catalog import import_names, package_names
from cudaenv.doctor.facts.values import Facts
from cudaenv.packages import import_graph, objects
from cudaenv.packages.frameworks import registry
from cudaenv.packages.import_test import ImportTest, source_for
from cudaenv.packages.package import Package
from cudaenv.packages.site import Distribution


class Group(NamedTuple):
    """The tests that may share a process: those of one framework."""

    tests: list[ImportTest]
    variables: Mapping[str, str]


def of_gpu_packages(facts: Facts) -> set[str]:
    compiling = (d.name for d in facts.packages.distributions)
    return {
        *(package.name for package in facts.packages.gpu_packages),
        *filter(package_names.compiles_at_run_time, compiling),
    }


def of_all(facts: Facts) -> set[str]:
    return of_gpu_packages(facts) | facts.packages.relevant


def groups(facts: Facts, names: Collection[str]) -> list[Group]:
    by_name = {package.name: package for package in facts.packages.gpu_packages}
    distributions = {each.name: each for each in facts.packages.distributions}
    found: dict[str, Group] = {}
    hosts: dict[str, Package] = {}  # by the name of each part of a framework
    for package in by_name.values():
        if framework := registry.framework_of(package):
            test = ImportTest(package.name, package.label, framework.import_test)
            hidden = {"CUDA_VISIBLE_DEVICES": ""} if framework.takes_gpu_unasked else {}
            found[framework.id] = Group([test], hidden)
            parts = filter(framework.has_part, distributions)
            hosts |= dict.fromkeys([package.name, *parts], package)
    frameworks = set(found)
    unused = {fault.package.name for fault in facts.imports.faults if fault.is_of_plug_in}
    for name in _dependencies_first(distributions):
        distribution, extension = distributions[name], by_name.get(name)
        if name not in names or name in hosts or _is_plug_in(extension, hosts, distributions):
            continue
        module = _module_of(distribution, extension)
        if module is None:
            continue
        first = [extension.after] if extension and extension.after in frameworks else []
        needs = set(distribution.required_names)
        needs |= {
            host.name for part, host in hosts.items() if part in needs or [host.framework] == first
        }
        stated = (hosts[r.name].framework for r in distribution.requirements if r.name in hosts)
        required = (host.framework for host in hosts.values() if host.name in needs)
        group = next(iter([*first, *required, *stated]), "")
        if name in unused:
            first, group = [], f"{name} alone"
        test = ImportTest(name, distribution.label, source_for([*first, module]), frozenset(needs))
        found.setdefault(group, Group([], {})).tests.append(test)
    return list(found.values())


def _dependencies_first(distributions: Mapping[str, Distribution]) -> Iterator[str]:
    seen = set()

    def visit(name: str) -> Iterator[str]:
        if name in distributions and name not in seen:
            seen.add(name)
            for required in distributions[name].required_names:
                yield from visit(required)
            yield name

    for name in distributions:
        yield from visit(name)


def _is_plug_in(
    extension: Package | None,
    hosts: Mapping[str, Package],
    distributions: Mapping[str, Distribution],
) -> bool:
    """The framework loads it itself. An import by hand may clash with that."""
    return extension is not None and any(
        host.framework == extension.after and extension.name in distributions[part].required_names
        for part, host in hosts.items()
        if part in distributions
    )


def _module_of(distribution: Distribution, package: Package | None) -> str | None:
    """What users import. Some wheels also have folders such as `examples` at their top."""
    tops, own = distribution.import_names, distribution.name.replace("-", "_")
    paths = [step.names[0] for step in package.opens] if package else []
    dotted = [import_graph.module_of(path)[1] for path in paths]
    homes = {name.partition(".")[0] for name in dotted}
    named = [
        *(top for top in tops if top.lower() == own),
        *(top for top in tops if import_names.package_with(top) == distribution.name),
        *(top for top in tops if top in homes),
        *sorted((top for top in tops if not top.startswith("_")), key=lambda top: top not in own),
    ]
    # In a namespace that many wheels share, such as `nvidia`, only the module tells.
    modules = [name for name, path in zip(dotted, paths, strict=True) if objects.is_module(path)]
    return next(iter(named or [name.rpartition(".")[0] or name for name in modules]), None)
