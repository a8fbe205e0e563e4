"""What has come of a group call so far, and its closing summary."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bids_app.analyses.tasks import Task
from bids_app.cohort.loading import CohortReading
from bids_app.cohort.participants import MOTION_COLUMNS, TIME_COLUMNS
from bids_app.cohort.study import Study
from bids_app.cohort.survey import Survey
from bids_app.cohort.table_description import describe_table
from bids_app.cohort.targets import is_continuous
from bids_app.reports.summary import describe_left_out, print_findings
from bids_app.results.findings import Findings
from bids_app.runtime.progress import announce
from bids_app.runtime.wording import abridged_list, by_reason


@dataclass
class Tally:
    """Its dictionaries are by the name of the analysis."""

    survey: Survey
    readings: dict[str, CohortReading] = field(default_factory=dict)
    studies: dict[str, Study] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)
    findings: dict[str, Findings] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    table: list[str] = field(default_factory=list)  # how it was understood
    failures: list[str] = field(default_factory=list)  # of whole analyses
    failed_people: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.notes += self.survey.notes
        self.failed_people |= self.survey.failures

    def add(
        self,
        name: str,
        reading: CohortReading,
        study: Study,
        *,
        parcels_dropped_as: str,
    ) -> None:
        self.readings[name], self.studies[name] = reading, study
        self.failed_people |= reading.failures | study.refused_lesions
        self.notes += [*reading.notes, *study.notes]
        if dropped := study.cohort.dropped_parcels:
            self.notes.append(
                f"{len(dropped)} parcel(s) of {study.cohort.atlas_name} that"
                f" {parcels_dropped_as} are dropped: {abridged_list(dropped)}."
            )

    def describe_table(
        self, numbers: Sequence[str], targets: Sequence[str | None]
    ) -> None:
        """Say how the columns that the tasks read were understood, before the long
        work.
        """
        participants = self.survey.participants.of(self.survey.people)
        planned = [name for task in self.tasks.values() for name in task.plan.columns]
        columns = [*planned, *participants.general_columns]
        numbers = [name for name in numbers if name not in targets]
        numbers += [
            name
            for name in filter(None, targets)
            if participants.has(name) and is_continuous(participants, name)
        ]
        numbers += [rule.column for rule in participants.options.where]
        self.table = describe_table(
            participants, columns, [*numbers, *MOTION_COLUMNS, *TIME_COLUMNS]
        )
        for line in self.table:
            announce(line)

    @property
    def absent(self) -> dict[str, str]:
        """Why each person who reached no analysis did not."""
        present = {
            person for study in self.studies.values() for person in study.cohort.ids
        }
        reasons = dict(self.survey.left_out)
        for reading in self.readings.values():
            reasons |= reading.left_out
        return {
            person: reason
            for person, reason in reasons.items()
            if person not in present
        }

    def print_summary(self) -> None:
        if any(study.simulated for study in self.studies.values()):
            print(
                "\nThese data are SIMULATED. The results say nothing about real people."
            )
        for name, findings in self.findings.items():
            shown = replace(findings, left_out=self._not_failed(findings.left_out))
            print_findings(shown, self.tasks[name].place.path())
        left_out = describe_left_out(self._not_failed(self.absent))
        print("\n".join(["", *dict.fromkeys(self.notes), *left_out]), flush=True)
        for failure, people in by_reason(self.failed_people).items():
            announce(f"Failed: {people}: {failure}")
        for failure in dict.fromkeys(self.failures):
            announce(f"Failed: {failure}")
        if not self.findings:
            announce("Error: no analysis could be done.")

    @property
    def exit_status(self) -> int:
        return int(bool(self.failures or self.failed_people) or not self.findings)

    def _not_failed(self, reasons: dict[str, str]) -> dict[str, str]:
        """Failures are listed at the end, and only there."""
        failures = {failure.rstrip(".") for failure in self.failed_people.values()}
        return {
            name: why
            for name, why in reasons.items()
            if why.rstrip(".") not in failures
        }
