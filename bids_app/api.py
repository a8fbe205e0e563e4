"""Output folders and saved models, from Python."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_app.analyses.catalogue import scorer_of
from bids_app.analyses.classification.inputs import sample_of
from bids_app.analyses.classification.scoring import as_saved, sample_for
from bids_app.analyses.comparing import confound_table
from bids_app.analyses.scoring import Scoring
from bids_app.classification import Model, Sample
from bids_app.cohort.currency import verdicts_in_place
from bids_app.cohort.loading import load_cohort
from bids_app.cohort.study import Study, assemble_study
from bids_app.cohort.survey import Survey, survey_cohort
from bids_app.cohort.values import is_negative
from bids_app.errors import InputError
from bids_app.io.files import read_sidecar
from bids_app.reports.tables import read_output
from bids_app.results.models import MODEL_FILES, read_model, write_model
from bids_app.results.places import FINDINGS
from bids_app.runtime.progress import announce
from bids_app.runtime.wording import by_reason
from bids_app.settings import Selection, Sources, TableOptions

OWN_MODEL = "custom"


@dataclass(frozen=True, repr=False)
class Outputs:
    """What `load_outputs` gives.

    Attributes
    ----------
    ids : list of str
        The people, in the order of every array and `Sample` here.
    parcels : tuple of str
        The name of each column of their series.
    left_out : dict
        Why each other person is not among them.
    results : dict of dict of DataFrame
        The tables of each current group result, as in
        ``results["classification/target-diagnosis"]["summary"]``.
    """

    ids: list[str]
    parcels: tuple[str, ...]
    left_out: dict[str, str]
    results: dict[str, dict[str, pd.DataFrame]]
    _study: Study
    _survey: Survey

    def __repr__(self) -> str:
        return (
            f"Outputs({len(self.ids)} people, {len(self.parcels)} parcels, results"
            f" {list(self.results)})"
        )

    def labels(self, column: str) -> np.ndarray:
        """A column of the participant table as class names, with NaN for a gap."""
        return self._study.participants.labels(column).to_numpy()

    def values(self, column: str) -> np.ndarray:
        """A column of the participant table as numbers, with NaN for a gap."""
        return self._study.participants.covariates([column])[column].to_numpy(float)

    def sample(
        self, covariates: Sequence[str] = (), adjust: Sequence[str] = ()
    ) -> Sample:
        """Everyone's series. Models predict from the columns `covariates`, and remove
        the columns `adjust` from the imaging.
        """
        people, participants = self._study.cohort.people, self._study.participants
        return sample_of(
            people,
            participants,
            participants.covariates(covariates),
            confound_table(people, participants, adjust),
        )

    def sample_for(self, model: Model) -> Sample:
        """Everyone's series and covariates as a loaded model takes them.

        Other preprocessing is refused.
        """
        if not isinstance(model, Model):
            raise InputError(
                "Only a classifier takes a Sample. Score a biotyping model with the"
                " command's --model."
            )
        _, study = Scoring(model.saved_, "cpu").read(self._survey)
        if study.cohort.ids != self.ids:
            raise InputError(
                "Other people have the model's atlas. Load the folder with"
                f" atlas='{study.cohort.atlas_name}'."
            )
        return sample_for(model, study.cohort.people, study.participants)


def load_outputs(
    folder: str | Path,
    atlas: str | None = None,
    bids_dir: str | Path | None = None,
    participants: str | Path | None = None,
    task: str | None = None,
    session: str | None = None,
) -> Outputs:
    """Read an output folder as the group level would. Nothing is written.

    Parameters
    ----------
    folder : str or Path
        An OUTPUT_DIR, or a folder of another program's parcel time series.
    atlas : str, optional
        By default, the coarsest.
    bids_dir : str or Path, optional
        The BIDS_DIR of the command. It gives the participant table, and only the runs
        that it still holds are used. It is needed where the series are another
        program's and lie outside `folder`.
    participants : str or Path, optional
        A participant table, in place of the one in `bids_dir`.
    task, session : str, optional
        By default, the resting task of every session.

    Returns
    -------
    Outputs

    Examples
    --------
    >>> outputs = load_outputs("out", bids_dir="fmriprep")  # doctest: +SKIP
    >>> X = outputs.sample(["age", "sex"])  # doctest: +SKIP
    >>> y = outputs.labels("diagnosis")  # doctest: +SKIP
    """
    folder = Path(folder).absolute()
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    selection = Selection(
        sessions=(session,) if session else (), tasks=(task,) if task else ()
    )
    table = Path(participants) if participants else None
    survey = survey_cohort(
        Sources(Path(bids_dir or folder).absolute(), folder, selection, table),
        TableOptions(),
    )
    reading = load_cohort(survey.folder, survey.folder.atlas_named(atlas, "coarsest"))
    study = assemble_study(
        survey, reading.cohort.well_covered(), "cpu", with_lesions=False
    )
    left_out = survey.left_out | reading.left_out
    for reason, people in by_reason(left_out).items():
        announce(f"Left out: {people}: {reason}")
    return Outputs(
        study.cohort.ids,
        study.cohort.parcels,
        left_out,
        _current_tables(folder, Path(bids_dir) if bids_dir else None),
        study,
        survey,
    )


def load_model(folder: str | Path, device: str = "cpu") -> Any:
    """Load a model that this or any earlier release saved.

    Loading runs no code from the files.

    Parameters
    ----------
    folder : str or Path
        The folder with model.json, such as out/group/classification/target-diagnosis.
    device : str, default="cpu"
        A torch device, whichever one trained the model.

    Returns
    -------
    Model or BiotypingModel
        Fitted. Its `saved_.parcels` names the columns that it takes, and
        `saved_.signature` their preprocessing.
    """
    saved = read_model(Path(folder))
    model = scorer_of(saved).restore(saved, device)
    model.saved_ = saved
    return model


def save_model(
    model: Model,
    folder: str | Path,
    outputs: Outputs,
    target: str = "label",
    positive: object = None,
) -> None:
    """Save a fitted classifier, for `load_model` and the command's --model.

    Parameters
    ----------
    model : Model
        Made of fcbiotype's own steps. Any other raises an error.
    folder : str or Path
        A model that is there is replaced only if this function saved it.
    outputs : Outputs
        What the model was fitted on. Its parcels and preprocessing are saved with the
        model.
    target : str, default="label"
        The name of what the model predicts.
    positive : label, optional
        The class whose probability --model reports. By default it is the last of
        `classes_` that is no name for controls.
    """
    cohort = outputs._study.cohort
    _refuse_to_replace(Path(folder))
    saved = as_saved(model, OWN_MODEL, target, cohort, len(outputs.ids))
    classes = list(map(str, model.classes_))
    if positive is not None and str(positive) not in classes:
        raise InputError(f"'{positive}' is not one of {', '.join(classes)}.")
    last = max(
        reversed(classes),
        key=lambda name: (name == str(positive), not is_negative(name)),
        default=None,
    )
    ordered = sorted(classes, key=lambda name: name == last)
    saved = replace(saved, details={**saved.details, "Classes": ordered})
    if model.n_parcels_ != len(cohort.parcels):
        raise InputError(
            f"The model has {model.n_parcels_} parcels, and `outputs` has"
            f" {len(cohort.parcels)}."
        )
    write_model(Path(folder), saved)


def _refuse_to_replace(folder: Path) -> None:
    if any((folder / name).exists() for name in (*MODEL_FILES, FINDINGS)):
        details = read_sidecar(folder / MODEL_FILES[0]).get("Details")
        if not isinstance(details, dict) or details.get("Model") != OWN_MODEL:
            raise InputError(
                f"{folder} holds a model or result that save_model did not write. Give"
                " another folder."
            )


def _current_tables(
    folder: Path, bids_dir: Path | None
) -> dict[str, dict[str, pd.DataFrame]]:
    tables = {}
    for result, why_outdated in verdicts_in_place(folder, bids_dir):
        if not why_outdated:
            names = [
                name.removesuffix(".tsv")
                for name in result.record.files
                if name.endswith(".tsv")
            ]
            key = f"{result.place.folder}/{result.place.prefix}".removeprefix(
                "group/"
            ).rstrip("/_")
            tables[key] = {
                name: read_output(result.place.path(), name) for name in names
            }
    return tables
