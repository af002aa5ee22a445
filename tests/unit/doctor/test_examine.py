"""What holds for every check."""

import logging
import os
import typing

import pytest

from cudaenv.doctor import findings_json
from cudaenv.doctor.checks import registry
from cudaenv.doctor.examine import examine
from cudaenv.doctor.facts import values
from cudaenv.doctor.facts.values import Crash, Facts
from cudaenv.doctor.findings import FindingId, error, info, warning
from cudaenv.doctor.fixes.steps import run
from cudaenv.machine.host import Host
from tests.support.facts import activated, bound, check

EVERY_CHECK = registry.checks(has_environment=True)


@pytest.mark.parametrize("function", EVERY_CHECK, ids=lambda function: function.__name__)
def test_a_check_takes_known_facts_and_passes_a_healthy_binding(function):
    types = typing.get_type_hints(Facts)
    if function not in registry.checks(has_environment=False):
        types["environment"] = values.EnvironmentFacts
    taken = typing.get_type_hints(function)
    del taken["return"]
    assert taken == {name: types[name] for name in taken}
    state = bound()
    assert (
        check(function, host=Host(described=True), state=state, activation=activated(state)) == []
    )


def silent_check():
    return []


def test_a_check_that_looks_at_the_disk_fails_its_test():
    with pytest.raises(AssertionError, match="did I/O"):
        check(lambda: [os.path.exists("/")])


def test_a_check_that_crashes_is_not_passed_and_logs_its_traceback(caplog):
    def broken_check():
        raise KeyError("bug")

    with caplog.at_level(logging.DEBUG, "cudaenv"):
        report = examine(None, Facts(Host()), [broken_check, silent_check])
    assert [f.id for f in report.findings] == ["check-crashed"]
    assert report.passed == 1 and report.has_errors
    assert "Traceback" in caplog.text and 'raise KeyError("bug")' in caplog.text


def test_no_check_passes_when_facts_are_missing():
    report = examine(
        None, Facts(Host(), crashes=[Crash("the packages", OSError())]), [silent_check]
    )
    assert report.passed == 0 and "the packages" in report.findings[0].message


def test_errors_come_first_and_information_counts_as_passed():
    made = [make(FindingId.NO_DRIVER, "") for make in (info, warning, error)]
    report = examine(None, Facts(Host()), [lambda: made[:1], lambda: made[1:]])
    assert [f.severity for f in report.findings] == ["error", "warning", "info"]
    assert report.passed == 1


def test_long_evidence_is_shortened():
    found = error(FindingId.NO_DRIVER, "", ["", "0", *map(str, range(20))])
    assert found.evidence == (*map(str, range(12)), "and 8 more")


def test_a_finding_from_another_node_prints_the_same():
    sent = findings_json.as_json(error(FindingId.NO_DRIVER, "m", ["e"], [run("ls", "a b")]))
    assert (sent["id"], sent["fix"]) == ("no-driver", "ls 'a b'")
    assert findings_json.as_json(findings_json.from_json(sent)) == sent
