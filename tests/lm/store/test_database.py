import pytest

from pytest_connections._util.errors import UsageError
from tests.lm.runs import database


@pytest.mark.parametrize(("damage", "message"), [("junk", "is damaged"), ("newer", "has format 9")])
def test_a_store_that_cannot_be_read_is_refused_and_left_alone(start, store, damage, message):
    store.write_text("not a database" * 100 if damage == "junk" else "")
    if damage == "newer":
        with database(store) as db:
            db.execute("PRAGMA user_version = 9")
    before = store.read_bytes()
    with pytest.raises(UsageError, match=message), start():
        pass
    assert store.read_bytes() == before
