"""What a job would cost, as `--eval-estimate` foresees it."""

from pydantic import BaseModel, computed_field


class Forecast(BaseModel):
    """The forecast for one model in one phase of a job. A figure that is unknown is None.

    Attributes:
        task: The task's name.
        model: The model under test.
        phase: The part of the job, such as a step of a compile.
        cost: Its whole cost in dollars, including replies that are already paid for.
        to_pay: The part of that which is still to pay.
        calls: The model calls still to make.
        tokens: The tokens that they will use.
        seconds: The time that they will take.
        spread: How far each figure may be off, as a share of it.
    """

    task: str
    model: str
    phase: str
    cost: float | None
    to_pay: float | None
    calls: float
    tokens: float | None
    seconds: float
    spread: float


class JobEstimate(BaseModel):
    """The forecasts for a whole job, made by playing `pilot_cases` of its cases, with notes on their limits."""

    pilot_cases: int
    forecasts: list[Forecast]
    notes: list[str] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cost(self) -> float | None:
        """The cost of the whole job, including the pilot. None if any part is unknown."""
        return self._total("cost")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def to_pay(self) -> float | None:
        """The part of the cost that is still to pay. None if any part is unknown."""
        return self._total("to_pay")

    def _total(self, name: str) -> float | None:
        figures = [getattr(forecast, name) for forecast in self.forecasts]
        return None if None in figures else float(sum(figures))
