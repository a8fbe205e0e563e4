"""What a call does to the output folder before it writes any result."""

from pathlib import Path

from bids_app.io.files import write_text
from bids_app.io.outputs import describe_dataset, generator_of
from bids_app.results.publishing import complete_interrupted
from bids_app.settings import Call


def resume_output(output_dir: Path, call: Call) -> bool:
    """If earlier calls have written here, log this one and complete what they left half
    done. Returns whether so.
    """
    if generator_of(output_dir) != "fcbiotype":
        return False
    _log(output_dir, call)
    complete_interrupted(output_dir)
    return True


def claim_output(output_dir: Path, source_dir: Path, call: Call) -> None:
    """Make the folder a data set of ours.

    This waits until a call is known to be sound.
    """
    describe_dataset(output_dir, source_dir)
    _log(output_dir, call)


def _log(output_dir: Path, call: Call) -> None:
    if call.name:
        write_text(output_dir / "logs" / f"{call.name}.toml", call.config)
