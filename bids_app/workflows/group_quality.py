"""group/qc.tsv, which accounts for every person, and how far connectivity follows head motion."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.dataset.cohort import Cohort
from bids_app.dataset.files import read_json, sidecar_of
from bids_app.dataset.loading import Loaded
from bids_app.dataset.names import files_of
from bids_app.dataset.outputs import write_table
from bids_app.dataset.participants import find_participants
from bids_app.dataset.selection import selected_subjects
from bids_app.dataset.series_files import SeriesFolder
from bids_app.signals.connectivity import fisher_connectome
from bids_app.signals.quality import motion_correlations
from bids_app.workflows.study import Findings, Study

MIN_PEOPLE_WITH_MOTION = 10
MAX_PARCELS = 200
COLUMNS = {
    "used": "yes if some analysis used the person",
    "reason": "Why the person was left out, of all analyses or of the one named",
    "label": "The person's class in the target column",
    "runs": "Runs used",
    "frames": "Their frames",
    "mean_fd": "Their mean framewise displacement in mm, weighted by frames",
}


def write_quality(
    root: Path,
    folder: SeriesFolder,
    studies: Mapping[str, tuple[Loaded, Study]],
    findings: Mapping[str, Findings],
    notes: Sequence[str],
) -> dict[str, str]:
    """Returns why each person who reached no analysis did not."""
    first = next(iter(studies.values()))[1]
    settings = first.settings
    people = {person.id: person for _, study in reversed(list(studies.values())) for person in study.cohort.people}
    absent = _absent(root, folder, studies)
    ids = sorted(people.keys() | absent.keys())
    participants = find_participants(settings, root, ids)
    table = pd.DataFrame(
        index=ids, columns=["used", "reason"], data=[_verdict(each, absent, studies, findings) for each in ids]
    )
    target = settings.target or participants.first_present("diagnosis", "group")
    table["label"] = participants.labels(target) if target and participants.has(target) else None
    table["site"] = participants.sites()
    table["runs"] = [len(people[each].runs) if each in people else 0 for each in ids]
    table["frames"] = [sum(map(len, people[each].runs)) if each in people else 0 for each in ids]
    table["mean_fd"] = [people[each].mean_fd if each in people else np.nan for each in ids]
    if participants.table is not None:
        for person in people.keys() - participants.row_of.keys():
            table.loc[person, "reason"] = "; ".join(
                filter(None, ["no row in the participant table", table.loc[person, "reason"]])
            )
    sidecar = {
        "Description": "Every person with data or a row in the participant table.",
        **{name: {"Description": meaning} for name, meaning in COLUMNS.items()},
        "Notes": list(dict.fromkeys(notes)),
        "DroppedParcels": {study.cohort.atlas_name: study.cohort.dropped_parcels for _, study in studies.values()},
    }
    write_table(settings.output_dir / "group" / "qc.tsv", table.rename_axis("participant_id").reset_index(), sidecar)
    _write_motion_correlations(settings.output_dir / "group" / "qcfc.tsv", first.cohort)
    return absent


def _absent(root: Path, folder: SeriesFolder, studies: Mapping[str, tuple[Loaded, Study]]) -> dict[str, str]:
    settings = next(iter(studies.values()))[1].settings
    present = {person for _, study in studies.values() for person in study.cohort.ids}
    reasons = {person: reason for loaded, _ in studies.values() for person, reason in loaded.left_out.items()}
    expected = {
        label
        for each in (root, folder.root)
        for found in selected_subjects(each, settings.selection)
        for label in found
    }
    for label in expected:
        if f"sub-{label}" not in present and f"sub-{label}" not in reasons:
            reasons[f"sub-{label}"] = _why_no_series(folder.root, label)
    if not settings.selection.participants:
        rows = find_participants(settings, root, sorted(present | reasons.keys())).without_data
        reasons |= dict.fromkeys(rows, "in the participant table, but has no data")
    return {person: reason for person, reason in reasons.items() if person not in present}


def _why_no_series(series_root: Path, label: str) -> str:
    records = [read_json(file.path) for file in files_of(series_root, label) if file.path.name.endswith("_qc.json")]
    if reasons := [record["ExcludedBecause"] for record in records if record.get("ExcludedBecause")]:
        return f"excluded: {'; '.join(reasons)}"
    return "no time series for this selection; the participant level has not run for it, or failed"


def _verdict(
    person: str,
    absent: Mapping[str, str],
    studies: Mapping[str, tuple[Loaded, Study]],
    findings: Mapping[str, Findings],
) -> tuple[str, str]:
    if person in absent:
        return "no", absent[person]
    reasons = {}
    for analysis, (loaded, _) in studies.items():
        if person not in loaded.files:
            reasons[analysis] = loaded.left_out.get(person, "no time series")
        elif analysis not in findings:
            reasons[analysis] = "it did not run"
        elif person in findings[analysis].left_out:
            reasons[analysis] = findings[analysis].left_out[person]
    return "yes" if len(reasons) < len(studies) else "no", "; ".join(f"{name}: {why}" for name, why in reasons.items())


def _write_motion_correlations(path: Path, cohort: Cohort) -> None:
    people = [person for person in cohort.people if np.isfinite(person.mean_fd)]
    motion = np.array([person.mean_fd for person in people])
    if len(people) < MIN_PEOPLE_WITH_MOTION or not np.ptp(motion):
        path.unlink(missing_ok=True)
        sidecar_of(path).unlink(missing_ok=True)
        return
    step = -(-len(cohort.parcels) // MAX_PARCELS)
    parcels = np.array(cohort.parcels[::step])
    pairs = np.triu_indices(len(parcels), 1)
    connectomes = (fisher_connectome([run[:, ::step] for run in person.runs])[pairs] for person in people)
    sidecar = {
        "Description": "Across people, the correlation of each connection's Fisher z with mean framewise displacement. "
        f"Of an atlas with over {MAX_PARCELS} parcels, evenly spaced ones are used.",
        "Atlas": cohort.atlas_name,
        "People": len(people),
    }
    write_table(
        path,
        {"parcel_a": parcels[pairs[0]], "parcel_b": parcels[pairs[1]], "r": motion_correlations(connectomes, motion)},
        sidecar,
    )
