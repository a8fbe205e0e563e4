"""How the participant table was understood, in words."""

from collections import Counter
from collections.abc import Collection, Sequence

from bids_app.cohort.participants import Participants
from bids_app.errors import InputError
from bids_app.io.tables import column_key, parse_number
from bids_app.runtime.wording import abridged_list


def describe_table(
    participants: Participants, columns: Sequence[str], covariates: Collection[str]
) -> list[str]:
    """A line for the table, and one for each of `columns`.

    Only `covariates` can be numbers.
    """
    if participants.sheets is None:
        return []
    main = participants.sheets.main
    lines = [f"Participant table: {main.table.path}, with ids in '{main.id_column}'"]
    may_be_numbers = set(map(column_key, covariates))
    for key, name in {column_key(name): name for name in columns}.items():
        if participants.has(name):
            try:
                lines.append(
                    f"  {describe_column(participants, name, key in may_be_numbers)}"
                )
            except InputError as error:  # the analysis that needs it fails with this
                lines.append(f"  {name}: {error}")
    return lines


def describe_column(
    participants: Participants, name: str, is_covariate: bool = False
) -> str:
    column, cells = participants.read(name)
    values = (
        participants.covariates([name])[name]
        if is_covariate
        else participants.labels(name)
    )
    texts = Counter(cell.text for own in cells.values() for cell in own)
    if values.dtype == float:
        parts = [f"numbers from {values.min():g} to {values.max():g}"]
        read_as = {
            text: f"{number:g}".replace("nan", "")
            for text in texts
            if (number := column.numbers[text]) is not None
            and number != parse_number(text)
        }
    else:
        counts = (f"{label} {count}" for label, count in values.value_counts().items())
        kind = f"{column.scale} classes" if column.scale else "classes"
        parts = [f"{kind}: {abridged_list(counts)}"]
        read_as = {
            text: column.labels[text] for text in texts if column.labels[text] != text
        }
    parts += [f"{values.isna().sum()} missing"] if values.isna().any() else []
    for new in sorted(set(read_as.values())):
        old = (f"{text} ({texts[text]})" for text in read_as if read_as[text] == new)
        parts.append(f"{abridged_list(old, 20)} read as {new or 'missing'}")
    paths = {cell.path for own in cells.values() for cell in own} - {participants.path}
    source = (
        f" (from {min(paths).name}{' and others' * (len(paths) > 1)})" if paths else ""
    )
    return f"{name}{source}: {'; '.join(parts)}"
