"""What has come of a group call so far, and its closing summary."""

from dataclasses import dataclass, field

from bids_app.analyses.tasks import Task
from bids_app.cohort.loading import CohortReading
from bids_app.cohort.study import Study
from bids_app.cohort.survey import Survey
from bids_app.reports.summary import describe_left_out, print_findings
from bids_app.results.findings import Findings
from bids_app.runtime.progress import announce
from bids_app.runtime.wording import abridged_list


@dataclass
class Tally:
    """Its dictionaries are by the name of the analysis."""

    survey: Survey
    readings: dict[str, CohortReading] = field(default_factory=dict)
    studies: dict[str, Study] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)
    findings: dict[str, Findings] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.notes += self.survey.notes
        self.failures += self.survey.failures

    def add(
        self,
        name: str,
        reading: CohortReading,
        study: Study,
        *,
        parcels_dropped_as: str,
    ) -> None:
        self.readings[name], self.studies[name] = reading, study
        self.failures += [*reading.failures, *study.refused_lesions.values()]
        self.notes += [*reading.notes, *study.notes]
        if dropped := study.cohort.dropped_parcels:
            self.notes.append(
                f"{len(dropped)} parcel(s) of {study.cohort.atlas_name} that"
                f" {parcels_dropped_as} are dropped: {abridged_list(dropped)}."
            )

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
            print_findings(findings, self.tasks[name].place.path())
        print(
            "\n".join(
                ["", *dict.fromkeys(self.notes), *describe_left_out(self.absent)]
            ),
            flush=True,
        )
        for failure in dict.fromkeys(self.failures):
            announce(f"Failed: {failure}")
        if not self.findings:
            announce("Error: no analysis could be done.")

    @property
    def exit_status(self) -> int:
        return int(bool(self.failures) or not self.findings)
