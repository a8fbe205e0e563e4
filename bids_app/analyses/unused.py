"""Which of the options given to the group level had no effect."""

from bids_app.analyses.tally import Tally
from bids_app.cohort.signature import KEYS
from bids_app.io.tables import column_key
from bids_app.settings import Selection, Settings, field_names

ALWAYS_USED = (
    "participants_file",
    "site_column",
    "family_column",
    "where",
    "analysis_label",
    "nprocs",
    "device",
    "reports",
    *field_names(Selection),
    *KEYS,
)


def unused_options(settings: Settings, tally: Tally) -> list[str]:
    """Their flags.

    The denoising options count as used, since the series were checked against them.
    """
    if not tally.findings:
        return []
    tasks = [tally.tasks[name] for name in tally.findings]
    requests = [task.record.settings["data"] for task in tasks]
    used = [
        *ALWAYS_USED,
        "model" if settings.model else "analyses",
        "recodings",
        "positive_classes",
    ]
    used += [name for task in tasks for name in task.plan.options]
    used += (
        ["lesions", "lesion_values"]
        if any(request.lesions for request in requests)
        else []
    )
    used += ["controls"] * (
        not settings.model or any(each.lesions for each in requests)
    )
    if any(reading.atlas_was_given for reading in tally.readings.values()):
        used += ["atlases", "atlas_dir"]
    read = {column_key(column) for request in requests for column in request.columns}
    recoded = dict.fromkeys(each.column for each in settings.table.recodings)
    predicted = set() if settings.model else read
    return [
        *settings.call.unused(used),
        *(f"--recode {column}" for column in recoded if column_key(column) not in read),
        *(
            f"--positive-class {column}"
            for column, _ in settings.table.positive_classes
            if column_key(column) not in predicted
        ),
    ]
