"""A planned analysis or scoring, and publishing what it gives."""

from dataclasses import dataclass, replace
from pathlib import Path

from bids_app.analyses.protocol import Plan
from bids_app.cohort.requests import Request
from bids_app.cohort.study import Study
from bids_app.cohort.survey import Survey
from bids_app.results.findings import Findings
from bids_app.results.places import Place
from bids_app.results.publishing import publishing, scratch_of
from bids_app.results.records import Record, read_result
from bids_app.runtime.progress import announce
from bids_app.runtime.wording import spoken_list
from bids_app.settings import Call


@dataclass(frozen=True)
class Task:
    place: Place
    plan: Plan
    record: Record

    def prepare(self, share: int, shares: int) -> None:
        earlier = read_result(self.place)
        if self.plan.prepare and not (earlier and earlier.answers(self.record)):
            self.plan.prepare(scratch_of(self.place), share, shares)

    def carry_out(self) -> Findings:
        """Publish the result, unless the one in place was made from the same inputs in
        the same way.
        """
        earlier = read_result(self.place)
        if earlier and earlier.answers(self.record):
            announce(f"Reusing {self.place}: its inputs and settings are unchanged.")
            earlier.mark(None)
            return Findings.load(self.place)
        with publishing(self.place, self.record) as draft:
            findings = self.plan.run(draft)
            if self.place.label:
                title = f"{findings.title} ({self.place.label})"
                findings = replace(findings, title=title)
            if rules := self.record.settings["table"].where:
                chosen = (
                    f"Only people with {spoken_list(list(map(str, rules)))} took part."
                )
                findings = replace(
                    findings,
                    sentences=[chosen, *findings.sentences],
                    methods=f"{chosen} {findings.methods}",
                )
            findings.save(draft.place)
        return findings


def record_of(
    step: str,
    plan: Plan,
    study: Study,
    survey: Survey,
    call: Call,
    *,
    lesions: bool,
    model: Path | None = None,
) -> Record:
    """All that the result of `plan` depends on."""
    cohort = study.cohort
    columns = tuple(dict.fromkeys([*study.participants.general_columns, *plan.columns]))
    request = Request(survey.sources, cohort.atlas_name, columns, lesions, model)
    settings = {
        **plan.options,
        **plan.other_inputs,
        "table": study.participants.options,
        "device": study.device.partition(":")[0],
        "atlas_checksum": cohort.atlas.checksum if cohort.atlas else None,
        "simulated": study.simulated,
        "data": request,
    }
    return Record(
        step,
        command=call.command,
        call=call.name,
        settings=settings,
        inputs=request.inputs(survey),
        details={"Signature": cohort.signature},
        simulated=study.simulated,
    )
