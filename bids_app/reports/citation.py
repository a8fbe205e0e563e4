"""logs/CITATION.md: methods text and references, written from the settings that were used."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bids_app import __version__
from bids_app.dataset.files import write_text
from bids_app.dataset.outputs import is_simulated
from bids_app.reports.findings import group_findings

STRATEGY_WORDS = {
    "8P": "six motion parameters and the mean white-matter and CSF signals",
    "9P": "six motion parameters and the mean white-matter, CSF and global signals",
    "24P": "six motion parameters, their derivatives and the squares of both",
    "27P": "six motion parameters, their derivatives, the squares of both, and the mean white-matter, CSF and "
    "global signals",
    "36P": "six motion parameters, the mean white-matter, CSF and global signals, their derivatives and the "
    "squares of both",
    "acompcor": "six motion parameters, their derivatives, and up to five aCompCor components each from white matter "
    "and CSF (Behzadi et al., 2007)",
}
# Each is listed when the text cites its key.
REFERENCES = {
    "Behzadi et al.": "Behzadi Y, Restom K, Liau J, Liu TT (2007). A component based noise correction method (CompCor) "
    "for BOLD and perfusion based fMRI. NeuroImage 37, 90-101.",
    "Esteban et al.": "Esteban O, Markiewicz CJ, Blair RW, et al. (2019). fMRIPrep: a robust preprocessing "
    "pipeline for "
    "functional MRI. Nature Methods 16, 111-116.",
    "Gorgolewski et al.": "Gorgolewski K, Burns CD, Madison C, et al. (2011). Nipype: a flexible, lightweight and "
    "extensible neuroimaging data processing framework in Python. Frontiers in Neuroinformatics 5, 13.",
    "Lindquist et al.": "Lindquist MA, Geuter S, Wager TD, Caffo BS (2019). Modular preprocessing pipelines can "
    "reintroduce artifacts into fMRI data. Human Brain Mapping 40, 2358-2376.",
    "Schaefer et al.": "Schaefer A, Kong R, Gordon EM, et al. (2018). Local-global parcellation of the human cerebral "
    "cortex from intrinsic functional connectivity MRI. Cerebral Cortex 28, 3095-3114.",
    "Tzourio-Mazoyer et al.": "Tzourio-Mazoyer N, Landeau B, Papathanassiou D, et al. (2002). Automated anatomical "
    "labeling of activations in SPM using a macroscopic anatomical parcellation of the MNI MRI single-subject brain. "
    "NeuroImage 15, 273-289.",
}


def write_citation(output_dir: Path, signatures: Sequence[Mapping[str, Any]]) -> None:
    """`signatures` describe the series, one for each atlas. The group analyses in the folder add their own text."""
    series = _describe_series(signatures)
    findings = [each for each in group_findings(output_dir) if each.methods]
    references = {entry for key, entry in REFERENCES.items() if key in series}
    references |= {entry for each in findings for entry in each.references}
    parts = [
        "# Methods",
        *(["The data were simulated."] if is_simulated(output_dir) else []),
        series,
        *(f"## {each.title}\n\n{each.methods}" for each in findings),
        "## References",
        "\n".join(f"- {entry}" for entry in sorted(references)),
    ]
    write_text(output_dir / "logs" / "CITATION.md", "\n\n".join(parts) + "\n")


def _describe_series(signatures: Sequence[Mapping[str, Any]]) -> str:
    used = signatures[0]
    atlases = " and ".join(dict.fromkeys(_describe_atlas(each["Atlas"]) for each in signatures))
    if "BandPass" not in used:
        return f"Time series parcellated with {atlases} by another program were analysed with fcbiotype {__version__}."
    dummies = (
        "that fMRIPrep flagged as non-steady-state"
        if used["DummyScans"] == "auto"
        else f"among the first {used['DummyScans']}"
    )
    moved = (
        f", and those with a framewise displacement above {used['FDThreshold']:g} mm," if used["FDThreshold"] else ""
    )
    confounds = "; ".join(STRATEGY_WORDS.get(name, f"`{name}`") for name in used["Confounds"] if name != "none")
    regression = (
        f"Confounds ({confounds}) were treated alike, so that regression would not bring back what filtering removed "
        "(Lindquist et al., 2019), and were regressed out over the kept frames."
        if confounds
        else "No confounds were regressed out."
    )
    return (
        f"BOLD data preprocessed by fMRIPrep (Esteban et al., 2019) in {used['Space']} space were post-processed with "
        f"fcbiotype {__version__}, built on Nipype (Gorgolewski et al., 2011). Signals were averaged within "
        "the parcels "
        f"of {atlases}, over locations in the brain with a finite, varying signal; a parcel with under "
        f"{used['MinCoverage']:.0%} of it covered was set to missing. Frames {dummies}{moved} were censored: "
        "trimmed at "
        f"the ends of a run, and linearly interpolated elsewhere. Series were linearly detrended"
        f"{_describe_filter(*used['BandPass'])}, and the censored frames were removed. {regression} "
        "Connectivity was the Pearson correlation between parcels."
    )


def _describe_filter(low: float, high: float) -> str:
    if not (low or high):
        return ""
    band = (
        f"band-pass filtered at {low:g}-{high:g}"
        if low and high
        else f"{'high' if low else 'low'}-pass filtered at {low or high:g}"
    )
    return f" and {band} Hz (zero-phase Butterworth, order 2)"


def _describe_atlas(name: str) -> str:
    if name == "AAL1000":
        return (
            "AAL1000 (the 78 cortical AAL regions cut into 1000 parcels of similar size; Tzourio-Mazoyer et al., 2002)"
        )
    if name in ("AAL90", "AAL116"):
        return f"{name} (Tzourio-Mazoyer et al., 2002)"
    return f"{name} (Schaefer et al., 2018)" if name.startswith("Schaefer") else f"the atlas {name}"
