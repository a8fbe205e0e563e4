"""The options of `fcbiotype`."""

import argparse
from collections.abc import Callable
from typing import Any

from bids_app.cli import values
from bids_app.cli.values import absolute_path, bounded
from bids_app.version import __version__

AddOption = Callable[..., None]
MANY: dict[str, Any] = {"nargs": "+", "action": "extend"}


def build_parser() -> argparse.ArgumentParser:
    """An option that is not given stays out of the result, so `Settings` alone holds
    the defaults.
    """
    parser = argparse.ArgumentParser(
        prog="fcbiotype",
        usage=(
            "%(prog)s BIDS_DIR OUTPUT_DIR {participant,group} [options]\n      "
            " %(prog)s --config-file FILE [options]"
        ),
        description=(
            "Parcellated connectomes from fMRIPrep outputs (participant), then"
            " classification on a population graph and biotyping of focal cortical"
            " dysplasia (group)."
        ),
        epilog=(
            "Options take both --a-b and --a_b. Exit status: 0 done, 1 an input failed,"
            " 2 a wrong call."
        ),
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument(
        "bids_dir",
        metavar="BIDS_DIR",
        type=absolute_path,
        help=(
            "an fMRIPrep output folder, or one that holds it; for group, also a folder"
            " of parcellated time series"
        ),
    )
    parser.add_argument(
        "output_dir",
        metavar="OUTPUT_DIR",
        type=absolute_path,
        help="where results are written",
    )
    parser.add_argument(
        "level", choices=["participant", "group"], help="the analysis level"
    )
    parser.add_argument(
        "--version", action="version", version=f"fcbiotype {__version__}"
    )
    for title, add_options in [
        ("choosing the data", _add_selection),
        ("running", _add_running),
        ("participant level", _add_participant),
        ("group level", _add_group),
        ("group level: classification and differences", _add_classification),
        ("group level: biotyping", _add_biotyping),
    ]:
        add_options(parser.add_argument_group(title).add_argument)  # type: ignore[arg-type]
    return parser


def _add_selection(add: AddOption) -> None:
    for option, name, prefix in [
        ("--participant-label", "participants", "sub"),
        ("--session-label", "sessions", "ses"),
        ("--task", "tasks", "task"),
    ]:
        label = values.entity_label(prefix)
        add(
            option,
            dest=name,
            type=label,
            metavar="LABEL",
            help=f"only these {name} (default: all)",
            **MANY,
        )
    add(
        "--bids-filter-file",
        dest="filter_file",
        type=absolute_path,
        metavar="FILE",
        help=(
            'JSON of pybids entities to match, such as {"bold": {"acquisition": "mb4"}}'
        ),
    )
    add(
        "--space",
        help=(
            "such as MNI152NLin6Asym or MNI152NLin6Asym:res-2 (default: the first"
            " present of MNI152NLin2009cAsym, MNI152NLin6Asym, fsLR, fsaverage5,"
            " fsaverage)"
        ),
    )
    add(
        "--lesions",
        type=absolute_path,
        metavar="PATH",
        help=(
            "a folder of lesion masks, one mask, or a table of participant_id with mask"
            " or parcel (default: BIDS_DIR and the raw data set around it)"
        ),
    )
    add(
        "--lesion-value",
        dest="lesion_values",
        type=bounded(int, 1),
        metavar="N",
        help="the values of a label image that are lesion",
        **MANY,
    )
    add(
        "--model",
        type=absolute_path,
        metavar="DIR",
        help="score people with this saved model, and train nothing",
    )


def _add_running(add: AddOption) -> None:
    add(
        "--config-file",
        type=absolute_path,
        metavar="FILE",
        help=(
            "repeat the call in this TOML file, as every call leaves one in logs/;"
            " anything given beside it wins"
        ),
    )
    add(
        "--nprocs",
        "--n-cpus",
        type=bounded(int, 1),
        metavar="N",
        help="CPUs to use (default: the job's allocation)",
    )
    add(
        "--mem-mb",
        type=values.megabytes,
        metavar="MB",
        help="memory to use, such as 16000 or 16G (default: the job's allocation)",
    )
    add(
        "-w",
        "--work-dir",
        type=absolute_path,
        metavar="DIR",
        help="keep working files here (default: temporary)",
    )
    add(
        "--use-plugin",
        dest="plugin_file",
        type=absolute_path,
        metavar="FILE",
        help=(
            "YAML or JSON with a nipype `plugin` and its `plugin_args`, to run the"
            " participant level with"
        ),
    )
    add(
        "--random-seed",
        dest="seed",
        type=bounded(int, 0, 2**31 - 1),
        metavar="N",
        help="(default: 0)",
    )
    add(
        "--device",
        type=values.device_name,
        metavar="{auto,cpu,cuda,cuda:N}",
        help="(default: auto)",
    )
    add(
        "--no-reports", dest="reports", action="store_false", help="write no HTML pages"
    )
    add(
        "--reports-only",
        action="store_true",
        help="redraw the HTML pages from the outputs, and compute nothing",
    )
    add(
        "--skip-bids-validation",
        "--skip-bids-validator",
        dest="validate",
        action="store_false",
        help="do not check the structure of BIDS_DIR",
    )
    add(
        "-v",
        "--verbose",
        action="store_true",
        help="show nipype's log, and the traceback of an unexpected error",
    )


def _add_participant(add: AddOption) -> None:
    add(
        "--atlases",
        metavar="NAME_OR_PATH",
        help=(
            "AAL90, AAL116, AAL1000, Schaefer100, Schaefer200, Schaefer400,"
            " Schaefer1000, a label image or 4D maps, or a TemplateFlow atlas such as"
            " DiFuMo:64dimensions (default: AAL90 AAL1000; on fsLR, Schaefer100"
            " Schaefer1000)"
        ),
        **MANY,
    )
    add(
        "--atlas-dir",
        type=absolute_path,
        metavar="DIR",
        help=(
            "where fcbiotype-atlases put the Schaefer atlases (default:"
            " $FCBIOTYPE_ATLAS_DIR)"
        ),
    )
    add(
        "--confounds",
        metavar="NAME",
        help=(
            "8P, 9P, 24P, 27P, 36P, acompcor, acompcor_gsr, none, or columns of the"
            " confounds table, where * is any text (default: 8P)"
        ),
        **MANY,
    )
    amount = bounded(float, 0)
    add(
        "--band-pass",
        nargs=2,
        type=amount,
        metavar=("LOW", "HIGH"),
        help="in Hz; 0 turns an edge off (default: 0.01 0.08)",
    )
    add(
        "--fd-threshold",
        type=amount,
        metavar="MM",
        help="censor frames that move more; 0 is off (default: 0.5)",
    )
    add(
        "--motion-filter-type",
        choices=["notch", "lp"],
        help="remove breathing from the motion parameters before FD is computed",
    )
    for option, edge in [
        ("--band-stop-min", "the notch's lower edge, or the cutoff of lp"),
        ("--band-stop-max", "the notch's upper edge"),
    ]:
        add(
            option,
            type=bounded(float, 1),
            metavar="BPM",
            help=f"{edge}, in breaths a minute",
        )
    add("--write-bold", action="store_true", help="also write each denoised image")
    add(
        "--dummy-scans",
        type=values.dummy_scans,
        metavar="N",
        help="frames to drop at the start (default: auto, those that fMRIPrep flags)",
    )
    add(
        "--min-coverage",
        type=bounded(float, 0, 1),
        metavar="FRACTION",
        help="a parcel with less of it covered is n/a (default: 0.5)",
    )
    add(
        "--min-time",
        type=amount,
        metavar="SECONDS",
        help="exclude a run that keeps less (default: 120)",
    )
    add(
        "--min-dof",
        type=amount,
        metavar="N",
        help="exclude a run with fewer degrees of freedom (default: 10)",
    )


def _add_group(add: AddOption) -> None:
    add(
        "--participants",
        dest="participants_file",
        type=absolute_path,
        metavar="FILE",
        help=(
            "the participant table (default: participants.tsv of BIDS_DIR, or of the"
            " raw data set around it)"
        ),
    )
    add(
        "--analyses",
        metavar="NAME",
        help=(
            "classification, differences, biotyping or deviations (default: each of the"
            " first three that the data allows)"
        ),
        **MANY,
    )
    add(
        "--analysis-label",
        type=values.analysis_label,
        metavar="LABEL",
        help="keep the results beside the others, in folders that end in _desc-LABEL",
    )
    add(
        "--where",
        type=values.rule,
        metavar="RULE",
        help=(
            "analyse only those who meet every rule, such as 'mean_fd<0.3' 'site!=NYU'"
            " 'age>=8'"
        ),
        **MANY,
    )
    add(
        "--recode",
        dest="recodings",
        type=values.recoding,
        metavar="COLUMN:NEW=OLD,OLD",
        help=(
            "group a column's values, such as outcome:free=IA,IB; OLD may be * for all"
            " others, and NEW may be n/a"
        ),
        **MANY,
    )
    add(
        "--positive-class",
        dest="positive_classes",
        type=values.column_value,
        metavar="COLUMN=VALUE",
        help=(
            "the class whose probability is reported (default: not the controls, else"
            " the rarer one)"
        ),
        **MANY,
    )
    add(
        "--controls",
        type=values.column_value,
        metavar="COLUMN=VALUE",
        help=(
            "who the controls are (default: control, hc or healthy in group or"
            " diagnosis)"
        ),
    )
    add(
        "--site-column",
        metavar="COLUMN",
        help="(default: site, site_id, site_name, centre or center)",
    )
    add(
        "--family-column",
        metavar="COLUMN",
        help=(
            "relatives share a fold and are shuffled together (default: family_id, else"
            " family)"
        ),
    )
    add(
        "--permutations",
        type=bounded(int, 0, 100_000),
        metavar="N",
        help=(
            "shuffles of the labels, for the p-values of every analysis (default: 1000)"
        ),
    )


def _add_classification(add: AddOption) -> None:
    add(
        "--classification-atlas",
        metavar="NAME",
        help="(default: the coarsest available)",
    )
    add(
        "--target",
        metavar="COLUMN",
        help=(
            "the classes or numbers to predict and compare (default: diagnosis, else"
            " group)"
        ),
    )
    add(
        "--covariates",
        metavar="COLUMN",
        help=(
            "columns that predict beside imaging; to remove one, use --adjust (default:"
            " none)"
        ),
        **MANY,
    )
    add(
        "--adjust",
        metavar="COLUMN",
        help=(
            "confounds to remove from the imaging, such as site age sex motion; to"
            " predict from one, use --covariates (default: none)"
        ),
        **MANY,
    )
    add(
        "--models",
        metavar="NAME",
        help=(
            "cgl-plus, cgl-dgc, cgl-knn, dgc, knn, mlp, population-gcn, braingnn,"
            " tangent, covariates, tangent-covariates, site-motion, acquisition"
            " (default: cgl-plus, cgl-dgc and each of the last five that the data"
            " allows)"
        ),
        **MANY,
    )
    add(
        "--cv",
        choices=["stratified", "site"],
        help="stratified folds, or leave one site out (default: stratified)",
    )
    add("--folds", type=bounded(int, 2), metavar="N", help="(default: 5)")
    add("--repeats", type=bounded(int, 1, 1000), metavar="N", help="(default: 1)")
    add(
        "--epochs",
        type=bounded(int, 1),
        metavar="N",
        help="(default: each model's own)",
    )
    add(
        "--fold-share",
        type=values.share,
        metavar="K/N",
        help=(
            "compute only the Kth of every N folds, and keep them for the same call"
            " without this option"
        ),
    )


def _add_biotyping(add: AddOption) -> None:
    add("--biotyping-atlas", metavar="NAME", help="(default: the finest available)")
    add(
        "--biotype-targets",
        metavar="COLUMN",
        help="columns to predict (default: histology outcome)",
        **MANY,
    )
    add(
        "--biotypes",
        type=bounded(int, 1, 20),
        metavar="K",
        help="how many biotypes (default: chosen from the data)",
    )
    add(
        "--biotype-covariates",
        metavar="COLUMN",
        help=(
            "adjust z-scores for these columns, such as age sex; motion is mean FD"
            " (default: none)"
        ),
        **MANY,
    )
    add(
        "--biotype-z",
        choices=["adjusted", "paper"],
        help=(
            "allow for each person's mean connectivity, other tissue and site, or take"
            " the paper's plain z-scores (default: adjusted)"
        ),
    )
    add(
        "--clinical",
        metavar="COLUMN",
        help=(
            "patients' clinical predictors of the targets, such as age at onset"
            " (default: none)"
        ),
        **MANY,
    )
    add(
        "--communities",
        choices=["fitted", "atlas"],
        help=(
            "fit 7 communities to the controls, or take the atlas's Yeo networks"
            " (default: fitted)"
        ),
    )
