"""Group differences: a linear model for each connection and each pair of networks."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import squareform

from bids_app.analyses.cautions import too_few_shuffles
from bids_app.analyses.comparing import (
    Comparison,
    columns_read,
    comparison_of,
    file_label,
)
from bids_app.analyses.differences import text
from bids_app.analyses.differences.contrasts import Contrasts
from bids_app.analyses.differences.networks import (
    fitted_communities,
    known_networks,
    network_means,
)
from bids_app.analyses.protocol import Plan
from bids_app.classification.batches import centre
from bids_app.classification.sample import Scan
from bids_app.cohort.participants import DIAGNOSIS_COLUMNS
from bids_app.cohort.series_files import SeriesFolder
from bids_app.cohort.study import Study
from bids_app.cohort.survey import Survey
from bids_app.cohort.targets import Target
from bids_app.errors import TooFewError
from bids_app.estimators.covariates import column_means
from bids_app.estimators.labels import as_labels
from bids_app.io.outputs import write_matrix
from bids_app.reports.page import Section
from bids_app.results.findings import Findings
from bids_app.results.publishing import Draft
from bids_app.results.states import text_state
from bids_app.settings import Settings

NO_TARGET = "no target has two classes among these people. Name one with --target."


@dataclass(frozen=True)
class Options:
    classification_atlas: str | None
    target: str | None
    adjust: tuple[str, ...]
    permutations: int
    seed: int


class Differences:
    needs_lesions = False
    scorer = None

    def atlas(self, folder: SeriesFolder, settings: Settings) -> str:
        return folder.atlas_named(settings.classification_atlas, "coarsest")

    def lacks(self, survey: Survey, atlas: str, settings: Settings) -> str | None:
        column = settings.target or survey.participants.first_present(
            *DIAGNOSIS_COLUMNS
        )
        return None if column else NO_TARGET

    def plan(self, study: Study, settings: Settings) -> Plan:
        options = settings.part(Options)
        comparison = comparison_of(study, options.target, options.adjust)
        if comparison.target is None:
            raise TooFewError(NO_TARGET)
        comparison = _with_controls_first(comparison, comparison.target, study)
        assert comparison.target is not None
        networks = known_networks(study.cohort, settings.atlas_dir)
        run = _Run(study, comparison, comparison.target, networks, options)
        return Plan(
            folder=f"differences/{comparison.folder}",
            run=run.write,
            options=asdict(options),
            columns=columns_read(study, options.target, options.adjust),
            other_inputs={
                "networks": None if networks is None else text_state(" ".join(networks))
            },
        )

    def sections(self, folder: Path) -> list[Section]:
        # Matplotlib is slow to import.
        from bids_app.analyses.differences.report import sections

        return sections(folder)


def _with_controls_first(
    comparison: Comparison, target: Target, study: Study
) -> Comparison:
    """Of several classes, the others are compared with the controls'."""
    controls = study.participants.of(comparison.ids.tolist()).controls()
    if len(target.classes) < 3 or controls is None:
        return comparison
    theirs = set(target.names[controls.to_numpy(bool)])
    classes = sorted(target.classes, key=lambda name: name not in theirs)
    labels = as_labels(pd.Index(classes, dtype=object).get_indexer(target.names))
    return replace(
        comparison,
        target=Target(target.column, classes, labels),
        design=replace(comparison.design, labels=labels),
    )


@dataclass(frozen=True)
class _Run:
    study: Study
    comparison: Comparison
    target: Target
    networks: NDArray | None
    options: Options

    def write(self, draft: Draft) -> Findings:
        comparison, target, options = self.comparison, self.target, self.options
        rows, parcels = np.flatnonzero(target.labelled), self.study.cohort.parcels
        connectomes = np.empty(
            (len(rows), len(parcels) * (len(parcels) - 1) // 2), "f4"
        )
        for connectome, row in zip(connectomes, rows, strict=True):
            connectome[:] = Scan(comparison.people[row].runs).connectome
        means = self._write_means(connectomes, target.numbers[rows], draft)
        overall = centre(connectomes)
        networks = self.networks
        if networks is None:
            networks = fitted_communities(overall)
        contrasts = Contrasts(
            comparison.design[rows],
            comparison.confounds.iloc[rows],
            options.permutations,
            options.seed,
            self.study.device,
        )
        ends = np.array(parcels, dtype=object)[
            np.array(np.triu_indices(len(parcels), 1))
        ]
        tables = {
            "edges": self._tested(contrasts, connectomes, *ends),
            "networks": self._tested(contrasts, *network_means(connectomes, networks)),
            "parcels": pd.DataFrame({"parcel": parcels, "network": networks}),
        }
        about = {
            "Target": target.column,
            "Classes": target.classes,
            "MeanMatrices": means,
            "Settings": asdict(options),
            "Signature": self.study.cohort.signature,
            "Simulated": self.study.simulated,
        }
        text.GLOSSARY.write(draft.place, tables, about)
        unlabelled = comparison.ids[~target.labelled].tolist()
        return Findings(
            title=f"Differences with {target.column}",
            sentences=[
                *text.describe_differences(tables, target, contrasts),
                *comparison.cautions,
                *too_few_shuffles(options.permutations),
            ],
            table=text.strongest_rows(tables),
            left_out=comparison.left_out
            | dict.fromkeys(unlabelled, f"has no value for {target.column}"),
            methods=text.describe_methods(
                target, contrasts, are_fitted=self.networks is None
            ),
            references=text.REFERENCES,
            answers=text.answer(tables, target, contrasts, comparison.cautions),
        )

    def _tested(
        self, contrasts: Contrasts, measures: NDArray, first: NDArray, second: NDArray
    ) -> pd.DataFrame:
        table = contrasts.test(measures)
        measure, numbers = table.pop("measure"), table.pop("contrast")
        table.insert(0, "a", first[measure])
        table.insert(1, "b", second[measure])
        return table.assign(
            contrast=np.array(text.contrast_names(self.target))[numbers - 1]
        )

    def _write_means(
        self, connectomes: NDArray, numbers: NDArray, draft: Draft
    ) -> dict[str, str]:
        """Returns each class's file. A continuous target has one, of everyone."""
        names, files = self.target.classes or ["all"], {}
        labels = [file_label(name) for name in names]
        are_distinct = len(set(map(str.casefold, labels))) == len(labels)
        for number, name in enumerate(names):
            own = connectomes[numbers == number] if self.target.classes else connectomes
            mean = np.where(np.isnan(own).all(axis=0), np.nan, column_means(own))
            matrix = squareform(np.tanh(mean), checks=False)
            np.fill_diagonal(matrix, 1)
            label = labels[number] if are_distinct else f"{labels[number]}{number + 1}"
            files[name] = f"class-{label}_relmat.tsv"
            write_matrix(
                draft.place.path(files[name]),
                matrix.astype(np.float32),
                self.study.cohort.parcels,
                {"Description": text.MEAN_MATRIX, "Class": name, "People": len(own)},
                square=True,
            )
        return files
