"""group.html, drawn from the group level's written outputs. It opens with the findings in plain words."""

from importlib import import_module
from pathlib import Path

from bids_app.dataset.outputs import is_simulated
from bids_app.errors import InputError
from bids_app.reports import quality
from bids_app.reports.findings import group_findings
from bids_app.reports.page import Section, write_page
from bids_app.reports.participant import findings_blocks


def write_group_page(output_dir: Path) -> None:
    folder = output_dir / "group"
    if not (folder / "qc.tsv").exists():
        raise InputError(
            f"{output_dir} has no group outputs to draw. Run the group level without --reports-only first."
        )
    analyses = group_findings(output_dir)
    sections = [Section(f"Findings: {each.title}", findings_blocks(each)) for each in analyses]
    sections += quality.sections(folder)
    for findings in analyses:
        kind = findings.folder.relative_to(folder).parts[0]
        if kind != "scores":
            sections += import_module(f"bids_app.reports.{kind}").sections(findings.folder)
    write_page(output_dir / "group.html", "fcbiotype group report", sections, simulated=is_simulated(output_dir))
