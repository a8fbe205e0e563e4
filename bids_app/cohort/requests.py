"""What a result drew on, stated so that a later call can see whether it has changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bids_app.cohort.lesion_overlaps import lesion_inputs
from bids_app.cohort.survey import Survey
from bids_app.results.models import MODEL_FILES
from bids_app.results.records import Inputs
from bids_app.results.states import file_state, text_state
from bids_app.settings import Selection, Sources

MODEL = "model"
ROW = "row of the participant table"


@dataclass(frozen=True)
class Request:
    sources: Sources
    atlas: str
    columns: tuple[str, ...]  # of the participant table; that one is absent matters too
    lesions: bool = False
    model: Path | None = None

    @classmethod
    def from_record(cls, stated: Mapping[str, Any], output_dir: Path) -> "Request":
        sources, selection = stated["sources"], stated["sources"]["selection"]
        return cls(
            Sources(
                bids_dir=Path(sources["bids_dir"]),
                output_dir=output_dir,
                selection=Selection(
                    participants=tuple(selection["participants"]),
                    sessions=tuple(selection["sessions"]),
                    tasks=tuple(selection["tasks"]),
                    filter_file=_path(selection["filter_file"]),
                    space=selection["space"],
                ),
                participants_file=_path(sources["participants_file"]),
                lesions=_path(sources["lesions"]),
                lesion_values=tuple(sources.get("lesion_values", ())),
            ),
            atlas=stated["atlas"],
            columns=tuple(stated["columns"]),
            lesions=stated["lesions"],
            model=_path(stated["model"]),
        )

    def inputs(self, survey: Survey) -> Inputs:
        """The present state of each person's files and table cells, and of the
        model.
        """
        inputs = {
            person: dict(states)
            for person, states in survey.series_states(self.atlas).items()
        }
        cells = survey.participants.cells(self.columns)
        for person, states in inputs.items():
            states[ROW] = text_state(repr(cells[person]))
        if self.lesions:
            for person, lesion in lesion_inputs(survey, self.atlas).items():
                inputs[person] |= lesion.states()
        if self.model:
            inputs[MODEL] = {
                name: file_state(self.model / name) for name in MODEL_FILES
            }
        return inputs


def needs_rows(selection: Selection, model: Path | None) -> bool:
    """A person with no row takes no part, unless a saved model is asked to score them
    by name.
    """
    return not (model and selection.participants)


def _path(text: str | None) -> Path | None:
    return Path(text) if text else None
