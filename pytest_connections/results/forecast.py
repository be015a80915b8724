"""What a job would cost, as `--eval-estimate` foresees it."""

from pydantic import BaseModel, computed_field


class Forecast(BaseModel):
    """One model's part of one phase. All but `cost` is what is still to be done. An unknown figure is None."""

    task: str
    model: str
    phase: str
    cost: float | None  # with what is already paid for
    to_pay: float | None
    calls: float
    tokens: float | None
    seconds: float
    spread: float  # the range of each figure, as a share of it


class JobEstimate(BaseModel):
    pilot_cases: int
    forecasts: list[Forecast]
    notes: list[str] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cost(self) -> float | None:
        """The whole job's, pilot included."""
        return self._total("cost")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def to_pay(self) -> float | None:
        return self._total("to_pay")

    def _total(self, name: str) -> float | None:
        figures = [getattr(forecast, name) for forecast in self.forecasts]
        return None if None in figures else float(sum(figures))
