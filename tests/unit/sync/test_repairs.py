"""Each repair, as the registry chooses it. No installer runs."""
# ruff: noqa: E501

import os
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import pytest
from packaging.tags import parse_tag
from packaging.version import Version as PipVersion

from cudaenv.catalog.framework_wheels import Source
from cudaenv.conflicts.index_pages import Release
from cudaenv.environments.indexes import Index, IndexUse
from cudaenv.errors import CudaenvError
from cudaenv.installers.conda_records import InChannel
from cudaenv.installers.failure import Failure, Stage, Trouble
from cudaenv.installers.gpu_request import GpuRequest
from cudaenv.installers.request import Build, FromConda, PackageRequest
from cudaenv.packages.fitting_builds import FrameworkBuild
from cudaenv.projects.lock.resolution import CondaEntry, Resolution
from cudaenv.projects.requirement import Line, added
from cudaenv.projects.syntax import matchspec, pip_lines
from cudaenv.sync.gpus import choice, moving
from cudaenv.sync.repairs import (
    builds,
    conda,
    dates,
    gpus,
    imports,
    indexes,
    limits,
    neighbours,
    pythons,
    registry,
)
from cudaenv.versions import Version

DAY, LATER = date(2021, 3, 1), date(2022, 6, 1)
PYTHONS = tuple(map(Version.from_text, ("3.7", "3.8", "3.9")))
LAB = Index("https://lab/simple", IndexUse.EXTRA)
CU110 = Index("https://lab/whl/cu110", IndexUse.EXTRA)
PAGE = Index("https://lab/whl/torch_stable.html", IndexUse.EXTRA, is_flat=True)
NUMPY = {"numpy": FromConda("numpy", "2.0.2")}
HASH = f" --hash=sha256:{'0' * 64}"


@dataclass
class Indexes:
    has: set = field(default_factory=set)  # such as "six==1 3.8", with " wheel" if it has one
    listed: list = field(default_factory=list)
    wheels: dict = field(default_factory=dict)  # the interpreter of each version's

    def releases(self, name):
        platform = f"linux_{os.uname().machine}"
        return [
            Release(PipVersion(v), DAY, tags=parse_tag(f"{i}-{i}-{platform}"))
            for v, i in self.wheels.items()
        ]

    def requirements(self, release):
        return [text for text in self.has if "(" in text]

    def in_conda(self, name):
        later = InChannel("0.3.0", date(2022, 9, 1), PYTHONS[2])
        return (
            [later, InChannel("0.1.75", LATER, PYTHONS[2])] if f"conda {name}" in self.has else []
        )

    def releases_of(self, names):
        return {name: self.releases(name) if name == "sim" else [] for name in names}

    def preview(self, request, lines, floors):
        if "no torchtext" in self.has:
            return no_solution("torchtext")
        if "no torch" in self.has:
            return no_solution(absent=("torch",))
        return {"torch": "2.1.2", "sympy": "1.12"} | floors

    def indexes(self):
        return self.listed

    def exists(self, text, python, as_wheel):
        return f"{text} {python} wheel" in self.has or (
            not as_wheel and f"{text} {python}" in self.has
        )

    def first_day(self, text, python):
        return LATER

    def release_at(self, name, day, python):
        return "0.7.2"


def pip(text):
    return pip_lines.requirement_in(Line(Path("requirements.txt"), 1, text))


def asking(*lines, by_conda=(), **more):
    of_conda = [matchspec.parse(Line(Path("environment.yml"), 1, text)) for text in by_conda]
    return PackageRequest((*of_conda, *map(pip, lines)), **{"day": DAY, "pythons": PYTHONS} | more)


def failed(stage, trouble, *packages, text="", **more):
    return Failure(stage, trouble, text, packages, python=PYTHONS[1], **more)


def no_solution(*packages, stage=Stage.UV, **more):
    return failed(stage, Trouble.NO_SOLUTION, *packages, **more)


def unsolved(*packages, **more):
    return no_solution(*packages, stage=Stage.CONDA, **more)


def not_built(*packages, stage=Stage.UV, **more):
    return failed(stage, Trouble.NOT_BUILT, *packages, **more)


def objection(trouble, *packages, **more):
    return failed(Stage.UV, trouble, *packages, **more)


def keeping(*names):
    return Resolution(DAY, None, "", "", tuple(CondaEntry(name, "1", "0") for name in names))


def tie(index, name):
    return index._replace(use=IndexUse.ONE_PACKAGE, package=name)


def for_gpu(capability, *lines, unavailable=(Source.OWN_INDEX,), **more):
    gpu = GpuRequest(
        {Version.from_text(capability): "the GPU"},
        may_port=True,
        unavailable=frozenset(unavailable),
    )
    return asking(*lines, gpu=gpu, python=PYTHONS[1], **more)


def moved(request, release="1.8.0"):
    return moving.moved(
        request, choice.move_for(OLD._replace(release=Version.from_text(release)), request)
    )


def behind(request, *names):
    own = tuple(line for line in request.pip if line.name == "torch")
    return objection(Trouble.BEHIND_FRAMEWORK, *names, wanted=own)


def facts(request):
    """What a row can speak of."""
    return {
        "lines": [line.text for line in request.requirements],
        "limits": [limit.text for limit in request.limits],
        "overrides": [override.text for override in request.overrides],
        "builds": [(build.name, build.in_environment) for build in request.builds],
        "ties": [(index.package, index.url) for index in request.build_indexes],
        "kept": request.kept and [entry.name for entry in request.kept.conda],
        **{
            name: getattr(request, name) for name in ("day", "python", "any_day", "skipped_indexes")
        },
        **{
            name: getattr(request, name)
            for name in ("replacing_conda", "of_conda", "has_upload_times", "left_out", "corrected")
        },
        "later": set(request.later),
        "by_pip": (bool(request.why_not_uv), request.installs_with_pip),
    }


LIMIT, CONDA_LIMIT = added("numpy", "<2"), added("numpy", "<1.21", by_conda=True)
FOR_BUILD = added("mpi4py", reason="it needs MPI to be built", by_conda=True)
STEP, SIM = added("six", "==2"), {"1": "cp38", "2": "cp37"}
OPS = Build(pip("./ops"), "ops", Path("ops"))
OLD = FrameworkBuild("torch", Version((1, 8, 0)), Version((10, 2)), name="torch")
PORTED, ON_INDEX = (
    moved(for_gpu("9.0", "torch", "sim==1")),
    moved(for_gpu("9.0", "torch", unavailable=())),
)
WITH_TEXT = moved(for_gpu("9.0", "torch", "torchtext==0.13.1"), "1.12.1")
NEW_SIM = Indexes(wheels={"1": "cp37", "2": "cp38", "3": "cp38"})
FOR_PIP = ["torch==2.1.2", "pip", "python"]
BESIDE = ["torchvision==0.16.2", "torchaudio==2.1.2"]
# The repair, the failure, the request, what the indexes have, and all that changes.
REPAIRED = [
    (gpus.take_fitting_build, objection(Trouble.OTHER_GPU, "torch", build=OLD), for_gpu("9.0", "timm"), Indexes(), {"lines": ["timm", *FOR_PIP], "limits": BESIDE, "any_day": {"torch", "torchvision", "torchaudio"}}),
    (gpus.take_companion, objection(Trouble.OTHER_COMPANION, "torchvision"), ON_INDEX, Indexes(), {"lines": ["torch==2.0.1+cu118", "pip", "python", "torchvision==0.15.2+cu118"], "limits": ["torchaudio==2.0.2"]}),
    (gpus.leave_conda_forge, unsolved(absent=("pytorch",)), moved(for_gpu("8.0", "torch"), "1.11.0"), Indexes(), {"lines": ["torch==1.13.1", "pip", "python"], "limits": ["torchvision==0.14.1", "torchaudio==0.13.1"], "any_day": {"torch", "torchvision", "torchaudio"}}),
    (neighbours.fit_to_framework, behind(ON_INDEX, "torch"), ON_INDEX, Indexes({"no torch"}), {"lines": ["torch==2.0.0+cu118", "pip", "python"], "limits": ["torchvision==0.15.1", "torchaudio==2.0.1"]}),
    (neighbours.fit_to_framework, behind(PORTED, "sim", "torch"), PORTED, NEW_SIM, {"lines": ["sim", *FOR_PIP], "limits": [*BESIDE, "sim==2"], "later": {"sim", "sympy"}}),
    (neighbours.fit_to_framework, behind(WITH_TEXT, "torchtext"), WITH_TEXT, Indexes({"no torchtext"}), {"lines": [*FOR_PIP, "torchtext<0.16"]}),
    (neighbours.allow_later, no_solution(too_new=("six",)), PORTED, Indexes(), {"later": {"six"}}),
    (neighbours.take_later_wheel, not_built("sim", bounds="==1"), PORTED, NEW_SIM, {"lines": ["sim", *FOR_PIP], "limits": [*BESIDE, "sim==2"], "later": {"sim"}, "any_day": {*PORTED.any_day, "sim"}}),
    (neighbours.set_pin_aside, no_solution(text="sim==1 needs leaf<1"), PORTED, Indexes(), {"lines": ["sim", *FOR_PIP], "later": {"sim"}}),
    (neighbours.set_pin_aside, no_solution(wanted=(added("torch", "<2"),)), PORTED, Indexes(), {"overrides": ["torch==2.1.2"]}),
    (dates.move_date, no_solution(too_new=("six",)), asking("six>=2"), Indexes(), {"day": LATER}),
    (dates.ignore_date_for_some, no_solution(too_new=("six",)), asking("app"), Indexes(), {"any_day": {"six"}}),
    (dates.ignore_date_for_undated, no_solution(undated=("numpy",)), asking("numpy"), Indexes(), {"any_day": {"numpy"}, "limits": ["numpy<1.21"]}),
    (dates.ignore_date_for_undated, no_solution(undated=tuple("abcdefg")), asking("numpy"), Indexes(), {"any_day": set("abcdefg"), "has_upload_times": False, "limits": ["numpy<1.21"]}),
    (dates.take_undated_files, objection(Trouble.UNDATED_FILES, "six", wanted=(added("six", "==1"),)), asking("six"), Indexes(), {"any_day": {"six"}, "limits": ["six==1"]}),
    (limits.add_limit, objection(Trouble.NEWER_THAN_DATE, "numpy", wanted=(CONDA_LIMIT,)), asking(kept=keeping("numpy", "zlib")), Indexes(), {"limits": ["numpy<1.21"], "kept": ["zlib"]}),
    (limits.keep_known_limit, objection(Trouble.BROKEN_LIMIT, "numpy", wanted=(LIMIT,)), asking("numpy>=1.7"), Indexes(), {"limits": ["numpy<2"]}),
    (limits.give_up_a_limit, no_solution(text="app depends on numpy>=2"), asking("app", limits=(LIMIT, added("six", "<2"))), Indexes(), {"limits": ["six<2"]}),
    (limits.add_what_is_taken_for_granted, objection(Trouble.UNLISTED, "numpy", wanted=(added("numpy"),)), asking("torch"), Indexes({"numpy 3.8 wheel"}), {"lines": ["torch", "numpy"]}),
    (limits.take_final_release, no_solution(absent=("six",)), asking("six==2.0rc1"), Indexes(), {"overrides": ["six==2.0"], "any_day": {"six"}}),
    (pythons.take_wheels, objection(Trouble.NO_WHEEL, "sim", bounds="==2"), asking("sim", may_change_python=True), Indexes(wheels=SIM), {"python": PYTHONS[0], "lines": ["sim", "python=3.7"], "limits": ["sim==2"], "any_day": {"sim"}}),
    (pythons.take_wheels, objection(Trouble.NO_WHEEL, "sim", bounds="==2"), asking("sim", may_change_python=True, is_python_preferred=True), Indexes(wheels=SIM), {"limits": ["sim==1"], "any_day": {"sim"}}),
    (conda.take_deleted_release, no_solution(too_new=("jaxlib",)), asking("jaxlib>=0.1.65", may_change_python=True), Indexes({"conda jaxlib"}, wheels={"0.4.6": "cp38"}), {"lines": ["jaxlib>=0.1.65", "jaxlib=0.1.75", "python=3.9"], "python": PYTHONS[2], "day": LATER}),
    (dates.ignore_date_for_some, no_solution(too_new=("jaxlib",)), asking("jaxlib>=0.1.65"), Indexes(wheels={"0.4.6": "cp38"}), {"any_day": {"jaxlib"}}),
    (dates.ignore_date_for_some, no_solution(too_new=("timm",)), asking("timm", inferred={"timm": True}), Indexes(), {"any_day": {"timm"}}),
    (dates.take_yanked_release, no_solution(yanked=("sim",)), asking("sim<2"), Indexes(wheels=SIM), {"limits": ["sim==1"]}),
    (dates.take_readmes_release, no_solution(too_new=("sim",)), asking("sim", limits=(pip("sim>=2"),)), Indexes(wheels=SIM), {"limits": ["sim>=2", "sim==2"], "any_day": {"sim"}}),
    (builds.correct_metadata, not_built("sim", bounds="==0.1"), asking("sim"), Indexes({"pytz (>=2011k)"}, wheels=SIM), {"corrected": {("sim", "2"): ("pytz",)}}),
    (imports.add_package, objection(Trouble.LACKS_PACKAGE, "six", wanted=(added("six"),)), asking("app"), Indexes(), {"lines": ["app", "six"]}),
    (imports.take_other_release, objection(Trouble.OTHER_RELEASE, "numpy", wanted=(LIMIT,)), asking("numpy"), Indexes(), {"limits": ["numpy<2"]}),
    (imports.take_other_release, objection(Trouble.OTHER_RELEASE, "six", wanted=(STEP,)), asking("six"), Indexes(), {"limits": ["six==2"], "any_day": {"six"}}),
    (imports.take_other_release, objection(Trouble.OTHER_RELEASE, "six", wanted=(STEP,), day=LATER), asking("six"), Indexes(), {"limits": ["six==2"], "day": date(2022, 7, 1)}),
    (imports.take_other_python, objection(Trouble.OTHER_PYTHON, "six", wanted=(added("six", "<=1"),)), asking("six"), Indexes({"six==1 3.7 wheel"}), {"limits": ["six<=1"], "python": PYTHONS[0], "lines": ["six", "python=3.7"]}),
    (imports.take_other_python, objection(Trouble.OTHER_PYTHON, "python", wanted=(added("python", "<3.8"),)), asking("six"), Indexes(), {"python": PYTHONS[0], "lines": ["six", "python=3.7"]}),
    (imports.leave_out_dependency, objection(Trouble.IN_THE_WAY, "six"), asking("app"), Indexes(), {"left_out": {"six"}}),
    (imports.allow_later_dependencies, no_solution(text="six==2 needs leaf", too_new=("leaf",)), asking("six", limits=(STEP,), for_imports=(STEP,)), Indexes(), {"any_day": {"leaf"}}),
    (imports.leave_out_inferred, no_solution(absent=("six",)), asking("app", "six", inferred={"six": False}), Indexes(), {"lines": ["app"]}),
    (imports.leave_to_other_package, objection(Trouble.SAME_MODULE, "pillow", "pillow-simd"), asking("app", "pillow"), Indexes(), {"lines": ["app"]}),
    (limits.let_pins_win, no_solution(wanted=(added("six", "<1"),)), asking("app", "six==1", day=date(2019, 1, 1)), Indexes(), {"overrides": ["six==1"]}),
    (pythons.change_python, no_solution("cv", bounds="==4"), asking("cv==4", may_change_python=True), Indexes({"cv==4 3.7"}), {"python": PYTHONS[0], "lines": ["cv==4", "python=3.7"]}),
    (builds.take_a_later_upload, not_built("cv", bounds="==4"), asking("cv"), Indexes({"cv==4 3.8 wheel"}), {"any_day": {"cv"}, "limits": ["cv==4"]}),
    (builds.take_a_later_upload, not_built("cv", bounds="==4"), asking("cv"), Indexes({"cv 3.8 wheel"}), {"any_day": {"cv"}}),
    (builds.take_from_conda, not_built("mpi4py", bounds="==3"), asking("app"), Indexes(), {"lines": ["app", "mpi4py"], "limits": ["mpi4py==3"]}),
    (builds.build_in_environment, not_built("coco", bounds="==2", text="No module named 'Cython'"), asking("coco"), Indexes(), {"lines": ["cython"], "builds": [("coco", True)]}),
    (builds.build_in_environment, not_built(), asking("six", "git+https://lab/Apex.git@v1"), Indexes(), {"lines": ["six"], "builds": [("apex", True)]}),
    (builds.build_in_environment, not_built("ops", stage=Stage.BUILD), asking(builds=(OPS,)), Indexes(), {"builds": [("ops", True)]}),
    (builds.build_in_environment, not_built("mpi4py", bounds="==3"), asking(f"mpi4py==3{HASH}"), Indexes(), {"lines": [], "builds": [("mpi4py", True)]}),
    (builds.add_what_a_build_imports, not_built("ops", stage=Stage.BUILD, text="No module named 'numpy'"), asking(builds=(replace(OPS, in_environment=True),)), Indexes(), {"lines": ["numpy"]}),
    (builds.build_addresses_apart, objection(Trouble.NEEDS_OWN_BUILD, "https://lab/x/archive/main.zip"), asking("https://lab/x/archive/main.zip"), Indexes(), {"lines": [], "builds": [("x", True)]}),
    (builds.add_requirements, objection(Trouble.NEEDED_BY_BUILD, wanted=(added("six", ">1"),)), asking(), Indexes(), {"lines": ["six>1"]}),
    (indexes.skip_index, failed(Stage.UV, Trouble.OTHER, unreachable=f"{LAB.url}/six/"), asking("six"), Indexes(listed=[LAB]), {"skipped_indexes": {LAB.url}}),
    (indexes.use_pip, failed(Stage.UV, Trouble.OTHER, text="error: odd"), asking("numpy"), Indexes(), {"by_pip": (True, False), "limits": ["numpy<1.21"]}),
    (indexes.install_with_pip, failed(Stage.UV, Trouble.OTHER, is_of_install=True), asking("numpy"), Indexes(), {"by_pip": (False, True)}),
    (indexes.take_from_own_index, objection(Trouble.OWN_INDEX, "torch"), asking("torch", indexes=(CU110,)), Indexes(), {"ties": [("torch", CU110.url)], "any_day": {"torch"}, "limits": ["torch<=1.7.1"]}),
    (indexes.take_from_own_index, objection(Trouble.OWN_INDEX, "torch"), asking("torch", indexes=(tie(CU110, "torch"),)), Indexes(), {"any_day": {"torch"}, "limits": ["torch<=1.7.1"]}),
    (indexes.take_from_own_index, objection(Trouble.OWN_INDEX, "torchaudio"), asking("torch==1.7.1+cu110", "torchaudio", indexes=(PAGE,)), Indexes(), {"ties": [("torchaudio", PAGE.url)], "any_day": {"torchaudio"}, "limits": ["torchaudio<=0.7.2", "torchaudio==0.7.2+cu110"]}),
    (indexes.look_in_own_index, no_solution(absent=("torch",)), asking("torch==1.0.0", indexes=(PAGE,)), Indexes(), {"ties": [("torch", PAGE.url)], "any_day": {"torch"}, "limits": ["torch===1.0.0"]}),
    (indexes.leave_own_index, no_solution(absent=("torch",)), asking("torch==1.13.1", indexes=(CU110,), settled={"tied torch"}, build_indexes=(tie(CU110, "torch"), tie(CU110, "torchvision"))), Indexes(), {"ties": []}),
    (conda.give_up_kept_versions, unsolved("numpy"), asking(kept=keeping("numpy", "zlib")), Indexes(), {"kept": ["zlib"]}),
    (conda.give_up_kept_versions, unsolved("new"), asking(kept=keeping("numpy", "zlib")), Indexes(), {"kept": []}),
    (conda.give_up_limits, unsolved("numpy"), asking(limits=(CONDA_LIMIT, LIMIT)), Indexes(), {"limits": ["numpy<2"]}),
    (conda.leave_to_pip_after_all, unsolved(absent=("mpi4py",)), asking("app").requiring(FOR_BUILD), Indexes(), {"lines": ["app"]}),
    (conda.drop_builds, unsolved(absent=("a",)), asking(by_conda=["a=1=h1_0", "lab::b=2=h2_0", "c=3=cuda_0"]), Indexes(), {"lines": ["a 1", "lab::b 2", "c=3=cuda_0"]}),
    (conda.substitute, unsolved(absent=("pytorch",)), asking(by_conda=["python", "pytorch=1.7", "torchvision"]), Indexes(), {"lines": ["python", "pip", "torch==1.7.*", "torchvision"]}),
    (conda.take_gpu_build, objection(Trouble.CPU_BUILD, "pytorch"), asking(by_conda=["pytorch"]), Indexes(), {"limits": ["pytorch=*=*cuda*"]}),
    (conda.fit_conda_to_pip, no_solution(wanted=(added("numpy", "<1.23", "required"),), of_conda=NUMPY), asking("scipy==1.6"), Indexes(), {"limits": ["numpy<1.23"]}),
    (conda.fit_conda_to_pip, objection(Trouble.DISAGREEMENT, "numpy", wanted=(pip("numpy==1.1"),), of_conda=NUMPY), asking("numpy==1.1", settled={"conda numpy==1.1"}), Indexes(), {"replacing_conda": {"numpy"}}),
    (conda.take_condas_as_given, objection(Trouble.CONDA_HAS_IT, "numpy", of_conda=NUMPY), asking("scipy"), Indexes(), {"of_conda": NUMPY}),
]  # fmt: skip
# No repair may answer these.
REFUSED = {
    "a date that was given": (no_solution(too_new=("six",)), asking("app", is_day_given=True), Indexes()),
    "a hashed pre-release": (no_solution(absent=("six",)), asking(f"six==2.0rc1{HASH}"), Indexes()),
    "a package that an entry point needs": (no_solution(absent=("six",)), asking("six", inferred={"six": True}), Indexes()),
    "a conflict after pip 20.3": (no_solution(wanted=(added("six", "<1"),)), asking("app", "six==1"), Indexes()),
    "a Python that was given": (no_solution("cv", bounds="==4"), asking("cv==4"), Indexes({"cv==4 3.7"})),
    "a build that chooses CUDA": (unsolved(absent=("pytorch",)), asking(by_conda=["pytorch=1.10=py39_cu113"]), Indexes()),
    "a line with its channel": (unsolved(absent=("numpy",)), asking(by_conda=["lab::numpy"]), Indexes()),
    "a name that pip is not known to have": (unsolved(absent=("mine",)), asking(by_conda=["mine"]), Indexes()),
    "an index that comes first": (failed(Stage.UV, Trouble.OTHER, unreachable=LAB.url), asking("six"), Indexes(listed=[LAB._replace(use=IndexUse.FIRST)])),
    "a certificate": (failed(Stage.UV, Trouble.OTHER, unreachable=LAB.url, is_distrusted=True), asking("six"), Indexes(listed=[LAB])),
    "a pinned build": (no_solution(absent=("torch",)), asking("torch==1.1+cu110", settled={"tied torch"}, build_indexes=(tie(CU110, "torch"),)), Indexes()),
    "a line for conda, and none for pip": (no_solution(wanted=(added("numpy", "<1", "required"),), of_conda=NUMPY), asking("old", by_conda=["numpy=2"], settled={"conda numpy<1"}), Indexes()),
}  # fmt: skip


@pytest.mark.parametrize(
    ("repair", "failure", "asked", "look_up", "expected"),
    REPAIRED,
    ids=[row[0].__name__ for row in REPAIRED],
)
def test_a_repair(repair, failure, asked, look_up, expected):
    chosen = registry.repair(failure, asked, look_up).request
    before, after = facts(asked), facts(chosen)
    assert {name: value for name, value in after.items() if value != before[name]} == expected
    assert facts(repair(failure, asked, look_up).request) == after


def test_each_repair_has_a_row():
    of_failures = {repair for repairs in registry.OF_FAILURES.values() for repair in repairs}
    assert of_failures | set(registry.OF_OBJECTIONS.values()) == {row[0] for row in REPAIRED}


def test_each_objection_has_a_repair():
    objections = {trouble for trouble in Trouble if objection(trouble).is_objection}
    assert objections - {Trouble.MADE_WORSE} == set(registry.OF_OBJECTIONS)  # the loop undoes that


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_not_repaired(case):
    assert registry.repair(*REFUSED[case]) is None


@pytest.mark.parametrize(("repair", "failure", "asked", "look_up", "expected"), REPAIRED)
def test_no_repair_changes_the_packages_of_a_lock(repair, failure, asked, look_up, expected):
    found = registry.repair(failure, asked, look_up, follows_lock=True)
    choosing = ("limits", "overrides", "day", "python", "any_day", "ties", "replacing_conda")
    assert found is None or all(facts(found.request)[k] == facts(asked)[k] for k in choosing)


def test_a_line_counts_for_more_than_a_known_limit():
    failure = objection(Trouble.BROKEN_LIMIT, "numpy", wanted=(LIMIT,))
    request = registry.repair(failure, asking("numpy>=2"), Indexes()).request
    assert request.limits == () and failure.key in request.settled


def test_a_date_that_was_given_and_is_too_early_is_refused():
    with pytest.raises(CudaenvError, match="came out on 2022-06-01"):
        registry.repair(
            no_solution(too_new=("six",)), asking("six>=2", is_day_given=True), Indexes()
        )
