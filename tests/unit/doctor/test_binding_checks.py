"""The binding's files, the shell, and what competes with them."""

from pathlib import Path

import pytest

from cudaenv.doctor.checks import binding, scripts, shell, starters, variables
from cudaenv.doctor.facts.values import (
    Activation,
    BadPath,
    BindingState,
    Kernel,
    PathFault,
    ProjectDrift,
    SearchPaths,
    SetBy,
    Setting,
)
from cudaenv.doctor.fixes.steps import Action, Bind, RenameFile, SetVariable, is_automatic
from cudaenv.errors import FormatError, NewerFormatError
from cudaenv.model import Kind, Request
from tests.support.facts import (
    CUDA_12,
    ENVIRONMENT,
    PREFIX,
    SUGGESTIONS,
    VIEW,
    activated,
    bound,
    check,
    machine,
    only,
    text,
)

ACTIVE = ENVIRONMENT._replace(is_active=True)
REBIND = Bind(CUDA_12)


def test_a_newer_lockfile_is_never_bound_over():
    state = BindingState(damage=NewerFormatError("lock", 9))
    found = only(binding.lockfile, "lockfile-newer", "error", state=state, suggestions=SUGGESTIONS)
    assert text(found.steps) == "pip install --upgrade cudaenv"


def test_a_damaged_lockfile_is_bound_again_only_if_the_version_is_known():
    state = BindingState(damage=FormatError("damaged"))
    known = only(
        binding.lockfile, "lockfile-damaged", "error", state=state, suggestions=SUGGESTIONS
    )
    unknown = only(binding.lockfile, "lockfile-damaged", "error", state=state)
    assert known.steps == (REBIND,) and not is_automatic(unknown.steps)
    assert "--cuda VERSION" in text(unknown.steps)


@pytest.mark.parametrize(
    ("fault", "id_"), [("gone", "component-missing"), ("changed", "component-changed")]
)
def test_a_component_that_is_not_as_it_was_bound(fault, id_):
    state = bound(**{fault: {Kind.CUDA: "why"}})
    found = only(binding.components, id_, "error", state=state, suggestions=SUGGESTIONS)
    assert "CUDA 12.4" in found.message and found.steps == (REBIND,)


def test_a_moved_environment_is_one_finding():
    state = bound(copied_from=Path("/old"), view_faults=["x"], gone={Kind.CUDA: "x"})
    only(binding.own_files, "environment-moved", "error", state=state)
    assert check(binding.components, state=state) == []


def test_hooks_without_a_lockfile_are_unbound():
    found = only(
        binding.own_files, "hook-damaged", "error", state=BindingState(script_faults=["x"])
    )
    assert found.steps == (Action.UNBIND,)


def test_someone_elses_hook_is_renamed_first_and_only_by_the_user():
    state = bound(script_faults=["x"], foreign_hooks=["/d/hook.sh"])
    found = only(binding.own_files, "hook-damaged", "error", state=state, suggestions=SUGGESTIONS)
    assert found.steps == (RenameFile("/d/hook.sh", "/d/disabled-hook.sh.off"), REBIND)
    assert not is_automatic(found.steps)


def test_files_added_to_the_view_are_kept():
    state = bound(view_faults=["x"], added_to_view=[Path(VIEW, "mine")])
    found = only(binding.own_files, "view-damaged", "error", state=state, suggestions=SUGGESTIONS)
    assert f"-t {PREFIX}/etc/cudaenv/moved-out-of-view {VIEW}/mine" in text(found.steps)


def test_a_kernel_with_an_earlier_view_is_installed_again():
    kernels = [Kernel(Path("/k/old"), "/views/old"), Kernel(Path("/k/follows"), "/x/current")]
    found = only(binding.exports, "export-stale", "warning", state=bound(), kernels=kernels)
    assert text(found.steps) == "cudaenv export kernel e --install"
    assert "/k/old" in found.evidence and "/k/follows" not in found.evidence


def test_an_export_of_no_binding_is_forgotten():
    found = only(
        binding.exports, "export-stale", "warning", state=BindingState(stale_exports=["dotenv"])
    )
    assert text(found.steps) == "cudaenv export dotenv e --forget"


def test_a_binding_that_differs_from_the_projects_lock():
    for locked, fix in (
        (Request({Kind.CUDA: "8.0.61"}), "cudaenv bind /envs/e --cuda 8.0.61 --install"),
        (None, "cudaenv unbind /envs/e"),
    ):
        drift = ProjectDrift(Path("/my p"), ["x"], locked)
        assert text(only(binding.project_lock, "lock-drift", "warning", project=drift).steps) == fix


@pytest.mark.parametrize("changed", [{"CUDAENV_VIEW": "/old"}, {"CUDA_HOME": "/other"}])
def test_a_shell_that_differs_from_the_binding_activates_again(changed):
    facts = {"state": bound(), "activation": activated(bound(), **changed)}
    found = only(shell.up_to_date, "shell-stale", "warning", environment=ACTIVE, **facts)
    assert found.steps == (Action.ACTIVATE,)
    assert check(shell.up_to_date, **facts) == []


def test_a_view_left_on_path_is_removed_from_it():
    activation = Activation({"PATH": f"{VIEW}/bin:/usr/bin"})
    found = only(shell.left_over, "path-leak", "warning", activation=activation)
    assert found.steps == (SetVariable("PATH", "/usr/bin"),)


def test_an_environment_on_path_that_nothing_activated():
    variables = {"PATH": f"{PREFIX}/bin"}
    only(
        starters.not_activated,
        "not-activated",
        "warning",
        state=bound(),
        activation=Activation(variables),
    )
    stacked = Activation(variables | {"CONDA_PREFIX_1": str(PREFIX)})
    assert check(starters.not_activated, state=bound(), activation=stacked) == []


@pytest.mark.parametrize(
    ("set_by", "severity", "fix"),
    [
        (SetBy.ACTIVATION_SCRIPT, "error", "mv --backup=numbered /p /p.off"),
        (SetBy.CONDA_CONFIG, "warning", "conda env config vars unset -p /p CUDA_HOME"),
    ],
)
def test_a_setting_that_competes_is_removed_at_its_source(set_by, severity, fix):
    activation = Activation({}, {"CUDA_HOME": "/x"}, [Setting("CUDA_HOME", "/x", set_by, "/p")])
    found = only(
        scripts.competing_settings,
        "binding-overridden",
        severity,
        state=bound(),
        activation=activation,
    )
    assert text(found.steps) == fix


def test_a_start_up_file_may_name_the_bound_toolkit():
    setting = Setting("PATH", "/opt/cuda-12.4/bin", SetBy.STARTUP_FILE, "/home/.bashrc")
    assert (
        check(scripts.competing_settings, state=bound(), activation=Activation(settings=[setting]))
        == []
    )


def test_a_missing_folder_is_reported_unless_it_is_the_view():
    bad = [
        BadPath("CUDA_HOME", VIEW, PathFault.MISSING),
        BadPath("CUDA_PATH", "/x", PathFault.MISSING),
    ]
    found = only(
        variables.paths, "variable-wrong", "warning", state=bound(), search_paths=SearchPaths(bad)
    )
    assert found.steps == (SetVariable("CUDA_PATH", None),)


@pytest.mark.parametrize(
    ("value", "severities"),
    [
        ("0", []),
        ("0,", []),
        ("GPU-1a", []),
        ("", ["error"]),
        ("1", ["error"]),
        ("0,0", ["error"]),
        ("0,x", ["warning"]),
    ],
)
def test_visible_devices_on_a_machine_with_one_gpu(value, severities):
    activation = Activation(variables={"CUDA_VISIBLE_DEVICES": value})
    found = check(variables.visible_devices, host=machine("550.54", "8.0"), activation=activation)
    assert [item.severity for item in found] == severities
