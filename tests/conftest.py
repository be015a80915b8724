import os
from pathlib import Path

import numpy  # noqa: F401  pytester forgets the modules that a test imports, and NumPy cannot be loaded twice
import pytest
from hypothesis import settings

from pytest_connections import evaluate, read_puzzles
from tests.engine.programs import right_answers
from tests.project import Project
from tests.simulated import Player, Provider
from tests.simulated.player import BUNDLED

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "true"
# pytester moves HOME, and the embedding model should be downloaded only once.
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """A folder with puzzles/ and games/, which cannot be shipped: see docs/development.md."""
    if "CONNECTIONS_DATA" not in os.environ:
        pytest.skip("CONNECTIONS_DATA is not set")
    return Path(os.environ["CONNECTIONS_DATA"])


@pytest.fixture(scope="session")
def puzzles():
    return read_puzzles(BUNDLED).puzzles


@pytest.fixture
def player(puzzles):
    return Player(puzzles)


@pytest.fixture
def provider(player):
    with Provider(player, keep_requests=True) as running:
        yield running


@pytest.fixture
def quizzed(provider):
    """The provider, answering every question of a quiz rightly."""
    provider.respond = right_answers
    return provider


@pytest.fixture
def _clean_environment(monkeypatch):
    for name in [name for name in os.environ if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL"))]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # or syrupy would take a project's pytest for a worker


@pytest.fixture
def project(pytester, provider, _clean_environment):
    """A user's folder with a copy of evals/, and no real key in sight."""
    return Project(pytester, provider)


@pytest.fixture
def play(request, tmp_path, monkeypatch, provider, _clean_environment):
    """`evaluate()` in an empty folder, against the provider, whose counts start again with each run."""

    if "pytester" not in request.fixturenames:
        monkeypatch.chdir(tmp_path)

    def play(tasks, **options):
        provider.reset()
        return evaluate(tasks, **{"model": "sim", "api_base": provider.url, "patience": 5} | options)

    return play
