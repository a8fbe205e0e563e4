import signal
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from bids_app.cli.main import main
from tests.builders import SHARED, Tree

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@dataclass
class Result:
    status: int
    text: str


@pytest.fixture
def fcbiotype(capfd, monkeypatch):
    """Call the command in this process, and check that it showed no traceback or
    unexplained error.
    """
    monkeypatch.setattr("bids_app.cli.main.limit_threads", lambda count: None)
    handler = signal.getsignal(signal.SIGTERM)

    def call(*arguments):
        capfd.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        text = "".join(capfd.readouterr())
        assert "Traceback" not in text and "nexpected error" not in text, text
        return Result(status, text)

    yield call
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the public data in ../shared")
    return SHARED


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path / "fmriprep")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def participant(fcbiotype, tree, out):
    """Run the participant level on `tree`, with its small atlas unless others are
    given.
    """

    def call(*options, source=None, output=None):
        atlases = [] if "--atlases" in options else ["--atlases", tree.atlas()]
        return fcbiotype(
            source or tree.root, output or out, "participant", *atlases, *options
        )

    return call
