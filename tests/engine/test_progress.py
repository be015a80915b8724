import io
from types import SimpleNamespace

from pytest_connections.engine import progress


def test_a_log_gets_a_line_every_half_minute_whatever_happens(monkeypatch):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: second))
    second, log = 0, io.StringIO()
    shown = progress.Progress(log, in_place=False)
    for second in range(100):
        shown.show(["bootstrapping", "proposing"][second % 2], f"{min(second, 60)} calls")
    assert log.getvalue().splitlines() == ["bootstrapping, 30 calls", *["bootstrapping, 60 calls"] * 2]
