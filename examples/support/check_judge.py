"""The judge of test_support.py as a task of its own, scored by its agreement with reviews.csv.

Here --model names the judge's model, so pytest runs this file only when it is named:

    pytest examples/support/check_judge.py --model openai/gpt-6-luna --optimize

Once that has written a snapshot, test_support.py uses the compiled judge.
"""

import pytest
from test_support import support

from pytest_connections import judge_task


@pytest.mark.eval(judge_task(support, gates=["success>=85%"]))
def test_judge(case):
    """A case succeeds when the judge gives the reviewer's verdict."""
