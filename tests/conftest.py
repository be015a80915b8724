import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "true"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """A folder with puzzles/ and games/, which cannot be shipped: see docs/development.md."""
    if "CONNECTIONS_DATA" not in os.environ:
        pytest.skip("CONNECTIONS_DATA is not set")
    return Path(os.environ["CONNECTIONS_DATA"])
