"""Puts the answers for one log in order. What ended the job comes first, known or not."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from cudaenv.catalog.error_messages import MessageRole
from cudaenv.catalog.removed_names import RemovedName
from cudaenv.conflicts import conflict as conflicts
from cudaenv.conflicts import remedy, tracebacks, wishes
from cudaenv.conflicts.choices import Choices
from cudaenv.conflicts.conflict import Conflict, Want
from cudaenv.conflicts.index import ReleaseIndex
from cudaenv.conflicts.owners import Owners
from cudaenv.conflicts.tracebacks import Ending, Raised
from cudaenv.doctor import foreseen
from cudaenv.doctor.checks.gpu import platform_of
from cudaenv.doctor.examine import Report
from cudaenv.doctor.explain import confirming, conflict_finding, installs, matching
from cudaenv.doctor.explain.confirming import Answer
from cudaenv.doctor.explain.explanation import Explanation
from cudaenv.doctor.findings import Finding, FindingId, error
from cudaenv.environments.base import Environment
from cudaenv.packages import site

_LONGEST_QUOTE = 300
_LINES_OF_A_MESSAGE = 4


def ending_in(text: str) -> Ending | None:
    """A message that was copied without its exception's name counts too."""
    if ending := tracebacks.ending_of(text):
        return ending
    lines = text.strip().splitlines()
    alone = Raised("", "".join(filter(str.isprintable, " ".join(lines)[:2000])))
    is_wish = wishes.wish_in(alone) or any(wishes.versions_in(alone))
    return Ending(alone, "") if is_wish and len(lines) <= _LINES_OF_A_MESSAGE else None


def may_have_answer(text: str) -> bool:
    return bool(ending_in(text) or installs.failure_in(text, None, None, None))


def _with_role(explanations: Sequence[Explanation], role: MessageRole) -> list[Explanation]:
    return [each for each in explanations if each.known.role is role]


def _seen(raised: Raised) -> tuple[str, ...]:
    last_first = reversed(raised.causes()[-3:])
    return tuple(dict.fromkeys(f"seen: {each.headline[:_LONGEST_QUOTE]}" for each in last_first))


def _unknown(raised: Raised, owners: Owners) -> Finding:
    message = "the error that ended the job is not known to cudaenv"
    parties = ", called by ".join(party.label for party in conflicts.last_two(raised, owners))
    where = f"raised by: {parties}" if parties else ""
    return error(FindingId.UNKNOWN_ERROR, message, [*_seen(raised), where])


class Explainer:
    def __init__(
        self, environment: Environment | None, report: Report | None, is_live: bool = False
    ) -> None:
        """`is_live` says that the text has just come from this environment."""
        self._environment = environment
        self._report = report
        self._is_live = is_live
        self._facts = report.facts if report else None
        may_run = environment and environment.is_mine and environment.python.exists()
        python = self._facts.installers.python if self._facts else None
        self._index = ReleaseIndex(environment if may_run else None, python)

    def close(self) -> None:
        self._index.close()

    def answers(self, explanations: Sequence[Explanation], end: str) -> list[Answer]:
        """`explanations` are of the whole log, and `end` is its last part."""
        ending = ending_in(end)
        # A shell at a terminal prints this word alone, and a script's adds the command.
        rest = (ending.rest if ending else end).rstrip()
        rest += " python" if rest.endswith("Killed") else ""
        killed = [each for each in matching.in_text(rest) if each.ends_job]
        first = [self._of_message(each, None) for each in killed]
        if install := installs.failure_in(
            end, ending and ending.raised, self._environment, self._facts
        ):
            first.append(Answer(install))
        elif ending:
            own = self._of_exception(ending.raised, explanations)
            first += [a for a in own if not (killed and a.meaning.id is FindingId.UNKNOWN_ERROR)]
        given = {answer.known for answer in first}
        is_known = any(answer.meaning.id is not FindingId.UNKNOWN_ERROR for answer in first)
        return first + [
            self._of_message(each, None)
            for each in explanations
            if each.known not in given and not (is_known and each.known.role is MessageRole.SYMPTOM)
        ]

    def name_that_is_gone(self, text: str) -> Answer | None:
        """Only this kind of answer holds for an import that stopped for want of a GPU."""
        ending = tracebacks.ending_of(text)
        conflict = ending and conflicts.read(ending.raised, self._choices.owners)
        if ending and conflict and conflict.want is Want.NAME:
            return self._of_conflict(conflict, ending.raised)
        return None

    def _of_exception(self, raised: Raised, in_log: Sequence[Explanation]) -> list[Answer]:
        chain = raised.causes()
        said = [text for each in chain for text in (*(f.code for f in each.frames[-1:]), each.text)]
        own = matching.in_text("\n".join(said))
        causes = _with_role(own, MessageRole.CAUSE)
        conflict = conflicts.read(raised, self._choices.owners)
        # For a name that is gone the catalog has one limit, and the environment tells more.
        is_of_name = conflict and conflict.want is Want.NAME and (conflict.removed or self._report)
        if causes and not (
            is_of_name and all(e.id is FindingId.DEPENDENCY_VERSION for e in causes)
        ):
            return [self._of_message(each, raised) for each in causes]
        if cause := self._foreseen(chain[0], conflict):
            meaning = cause._replace(message="a package cannot be imported", evidence=_seen(raised))
            return [Answer(meaning, cause, True, next((e.known for e in causes), None))]
        symptoms = _with_role(own, MessageRole.SYMPTOM)
        is_best = conflict and not (symptoms and conflict.want is Want.UNSAID)
        if conflict and is_best and (answer := self._of_conflict(conflict, chain[0])):
            return [answer._replace(known=next((e.known for e in causes), None))]
        if causes or symptoms:
            known = causes or _with_role(in_log, MessageRole.CAUSE) or symptoms
            return [self._of_message(each, raised) for each in known]
        if handled := chain[0].earlier:
            earlier = self._of_exception(replace(handled, earlier=None), ())
            known_earlier = [a for a in earlier if a.meaning.id is not FindingId.UNKNOWN_ERROR]
            return [Answer(_unknown(raised, self._choices.owners)), *known_earlier]
        return [Answer(_unknown(raised, self._choices.owners))]

    def _foreseen(self, raised: Raised, conflict: Conflict | None) -> Finding | None:
        """The doctor's own finding, for a package that was being imported."""
        if self._report is None or (conflict and conflict.want is Want.PACKAGE):
            return None
        importing = (frame for frame in reversed(raised.frames) if frame.function == "<module>")
        names = dict.fromkeys(self._choices.owners.of_frame(frame).name for frame in importing)
        findings, facts = self._report.findings, self._report.facts
        return next(
            filter(None, (foreseen.cause_of(name, findings, facts) for name in names)), None
        )

    def _of_message(self, explanation: Explanation, raised: Raised | None) -> Answer:
        if removed := explanation.known.removed:
            return self._of_removed(removed, explanation, raised)._replace(known=explanation.known)
        return confirming.answer(explanation, self._report)

    def _of_removed(
        self, removed: RemovedName, explanation: Explanation, raised: Raised | None
    ) -> Answer:
        conflict = conflicts.of_removed(removed, raised, self._choices.owners)
        seen = raised or Raised("", explanation.sightings[0].text)
        return self._of_conflict(conflict, seen) or confirming.answer(explanation, self._report)

    def _of_conflict(self, conflict: Conflict, raised: Raised) -> Answer | None:
        choices, facts = self._choices, self._facts
        is_here = self._is_live or conflicts.is_live(conflict, choices.owners)
        if facts and not is_here:  # its versions are not those of the log
            choices, facts = Choices(Owners(None), self._index), None
            if conflict.removed:
                conflict = conflicts.of_removed(conflict.removed, raised, choices.owners)
            elif general := conflicts.read(raised, choices.owners):
                conflict = general
            else:
                return None
        chosen = remedy.choose(conflict, choices)
        if chosen is None and not conflict.is_sure:
            return None
        seen = raised.headline[:_LONGEST_QUOTE]
        found = conflict_finding.of(conflict, chosen, seen, choices, facts)
        found = found._replace(environment=self._environment)
        return Answer(found, found if facts else None, was_sought=self._report is not None)

    @cached_property
    def _choices(self) -> Choices:
        facts = self._facts
        if self._environment is None or facts is None:
            return Choices(Owners(None), self._index)
        frameworks = [package for package in facts.packages.gpu_packages if package.framework]
        platform = platform_of(facts.host, facts.libcuda, facts.installers)
        owners = Owners(site.find_in(self._environment.prefix))
        return Choices(owners, self._index, frameworks, platform)
