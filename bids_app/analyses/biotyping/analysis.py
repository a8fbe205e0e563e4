"""Group biotyping: fit, describe, validate and save a model."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from bids_app.analyses.biotyping import maps, tables, text
from bids_app.analyses.biotyping.fitting import (
    FittedCohort,
    fit_cohort,
    reference_networks,
)
from bids_app.analyses.biotyping.inputs import (
    DEFAULT_TARGETS,
    Options,
    Roster,
    choose_people,
    usual_frames,
)
from bids_app.analyses.biotyping.scoring import BiotypingScorer, as_saved
from bids_app.analyses.protocol import Plan
from bids_app.biotyping.clustering import cut, ward_tree
from bids_app.biotyping.description import community_makeup, describe_biotypes
from bids_app.biotyping.diagnostics import choice_curves, stability
from bids_app.biotyping.validation import METRICS, MODELS, Validator, size_and_place
from bids_app.cohort.lesion_masks import PATTERN
from bids_app.cohort.lesion_overlaps import lesion_inputs
from bids_app.cohort.series_files import SeriesFolder
from bids_app.cohort.study import Study
from bids_app.cohort.survey import Survey
from bids_app.reports.page import Section
from bids_app.results.findings import Findings
from bids_app.results.models import write_model
from bids_app.results.publishing import Draft
from bids_app.results.states import text_state
from bids_app.runtime.progress import track
from bids_app.settings import Settings


class Biotyping:
    needs_lesions = True
    scorer = BiotypingScorer()

    def atlas(self, folder: SeriesFolder, settings: Settings) -> str:
        return folder.atlas_named(settings.biotyping_atlas, "finest")

    def lacks(self, survey: Survey, atlas: str, settings: Settings) -> str | None:
        if not lesion_inputs(survey, atlas):
            where = survey.sources.lesions or survey.root
            return (
                f"nobody has a lesion mask ({PATTERN}) in {where}. --lesions PATH says"
                " where they are."
            )
        if survey.participants.path is None:
            return (
                f"{survey.root} has no participants.tsv to say who the controls are."
                " Give it with --participants FILE."
            )
        if survey.participants.of(survey.people).controls() is None:
            return (
                "the participant table names no controls. Say who they are with"
                " --controls COLUMN=VALUE."
            )
        return None

    def plan(self, study: Study, settings: Settings) -> Plan:
        options = settings.part(Options)
        roster = choose_people(study, options)
        networks = reference_networks(
            study.cohort, options.atlas_dir, required=options.communities == "atlas"
        )
        targets = options.biotype_targets or DEFAULT_TARGETS
        honoured = asdict(options)
        if not any(map(study.participants.has, targets)):
            del honoured["permutations"]
        return Plan(
            folder="biotyping",
            run=_Run(
                study, roster, networks, options, settings.analysis_label or ""
            ).write,
            options=honoured,
            columns=[
                *targets,
                *options.biotype_covariates,
                *study.participants.control_columns,
            ],
            other_inputs={
                "networks": None if networks is None else text_state(" ".join(networks))
            },
        )

    def sections(self, folder: Path) -> list[Section]:
        # Matplotlib is slow to import.
        from bids_app.analyses.biotyping.report import sections

        return sections(folder)


@dataclass(frozen=True)
class _Run:
    study: Study
    roster: Roster
    networks: np.ndarray | None
    options: Options
    label: str  # keeps its maps apart from another analysis's

    def write(self, draft: Draft) -> Findings:
        """Write group/biotyping, and each patient's maps."""
        cohort = self.study.cohort
        fitted = fit_cohort(self.study, self.roster, self.networks, self.options)
        written, facts = self._describe(fitted)
        written |= self._validate(fitted)
        tables.GLOSSARY.write(draft.place, written, facts)
        communities = fitted.model.profiler.norms_.communities
        maps.write_community_map(
            cohort, communities, fitted.communities, draft.place.path()
        )
        maps.write_patient_maps(
            cohort,
            fitted.patients,
            fitted.model.biotyper.biotypes_,
            draft.place.root,
            self.label,
        )
        metrics = written["metrics"]
        validated = [
            text.prediction_sentence(
                metrics[metrics["target"] == target.column], target.positive
            )
            for target in fitted.targets
        ]
        details = {
            "Communities": fitted.communities,
            "ControlFrames": usual_frames(self.roster.controls),
            "Validation": validated,
            "Training": facts,
        }
        write_model(draft.place.path(), as_saved(fitted.model, cohort, details))
        return Findings(
            title="FCD biotyping",
            sentences=[
                *text.biotype_sentences(written["biotypes"], facts),
                *validated,
                *fitted.notes,
            ],
            table=text.summary_rows(metrics),
            left_out=fitted.left_out,
            methods=text.methods(self.options, facts),
            references=text.REFERENCES,
        )

    def _describe(
        self, fitted: FittedCohort
    ) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
        """The tables that need no labels, and the facts that go in every sidecar."""
        cohort, options = self.study.cohort, self.options
        biotyper, profiler = fitted.model.biotyper, fitted.model.profiler
        clusterer = biotyper.clusterer_
        tree = ward_tree(clusterer.patches.distances)
        patches = tables.patch_table(
            cohort, fitted.patients, fitted.communities, biotyper.biotypes_
        )
        overlaps, same_number = stability(clusterer, biotyper.labels_, options.seed)
        of_patches = np.array(
            [
                patch.community
                for patient in fitted.patients
                for patch in patient.patches
            ]
        )
        described = {
            "patients": tables.patient_table(fitted.patients, fitted.left_out),
            "patches": patches.assign(ward_cluster=cut(tree, len(overlaps))[-1] + 1),
            "profiles": tables.profile_table(patches, clusterer.patches.profiles),
            "communities": tables.community_table(
                cohort, profiler.norms_.communities, fitted.communities, self.networks
            ),
            "biotypes": (
                describe_biotypes(clusterer, biotyper.biotypes_).assign(
                    stability=overlaps
                )
            ),
            "makeup": community_makeup(
                biotyper.labels_, of_patches, fitted.communities
            ),
            "choice": choice_curves(
                clusterer,
                biotyper.labels_,
                options.seed,
                torch.device(self.study.device),
            ),
            "dendrogram": pd.DataFrame(
                tree, columns=["left", "right", "height", "n_patches"]
            ),
        }
        facts = {
            "Atlas": cohort.atlas_name,
            "Signature": cohort.signature,
            "Simulated": self.study.simulated,
            "Seed": options.seed,
            "Patients": len(fitted.patients),
            "Controls": len(self.roster.controls),
            "AdjustedFor": options.biotype_covariates,
            "AdjacencyKnown": profiler.adjacency is not None,
            "NetworkAgreement": fitted.agreement,
            "BiotypesAsked": options.biotypes,
            "SpreadP": float(clusterer.spread_p(clusterer.everyone)[0]),
            "SameNumberWhenResampled": same_number,
            "Permutations": options.permutations,
            "PositiveClasses": {
                target.column: target.positive for target in fitted.targets
            },
        }
        return described, facts

    def _validate(self, fitted: FittedCohort) -> dict[str, pd.DataFrame]:
        lesions = [patient.patches for patient in fitted.patients]
        validator = Validator(
            fitted.model.biotyper.clusterer_,
            size_and_place(lesions, self.study.cohort.centroids),
            permutations=self.options.permutations,
            seed=self.options.seed,
            device=self.study.device,
        )
        ids = np.array([patient.person.id for patient in fitted.patients])
        tenfold, fivefold, predictions, nulls = [], [], [], []
        for target in fitted.targets:
            ten, five = (
                validator.validate(
                    target.labels,
                    folds,
                    partial(
                        track, description=f"Validating {target.column}, {folds}-fold"
                    ),
                )
                for folds in (10, 5)
            )
            tenfold.append(ten.metrics.assign(target=target.column))
            fivefold.append(five.metrics.assign(target=target.column))
            nulls.append(ten.null.assign(target=target.column))
            scored = ten.probabilities.index
            predictions += [
                tables.predictions(
                    ids[scored],
                    target.column,
                    model,
                    target.classes,
                    target.names[scored],
                    column,
                )
                for model, column in ten.probabilities.items()
            ]
        return {
            "metrics": tables.stack(tenfold, ["target", *METRICS]),
            "metrics_5fold": tables.stack(fivefold, ["target", *METRICS]),
            "predictions": tables.stack(predictions, tables.PREDICTION_COLUMNS),
            "permutations": tables.stack(nulls, ["target", *MODELS]),
        }
