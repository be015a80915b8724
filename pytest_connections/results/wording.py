"""Numbers as every report and message writes them, and as users type them."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `pytest-connections check` has no use for pydantic
    from pytest_connections.results.measure import Estimate
    from pytest_connections.results.run import Change


def read_number(text: str) -> float:
    """Read a number as a user types it. "0.5" and "50%" are the same."""
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def percent(rate: float) -> str:
    """A rate, as in "42.5%"."""
    return f"{rate:.1%}"


def amount(count: float) -> str:
    """A count or a score on its own scale, with two decimals, or two significant digits if it is small."""
    return f"{count:,.2f}" if count == 0 or abs(count) >= 0.1 else f"{count:.2g}"


def points(difference: float) -> str:
    """A change in a rate, in percentage points and with its sign, as in "+2.5"."""
    return f"{round(100 * difference, 1) + 0.0:+.1f}"  # adding 0.0 turns -0.0 into 0.0


def figure(estimate: Estimate) -> str:
    """An estimate in its own unit, without its interval."""
    writers = {"rate": percent, "count": amount, "dollars": dollars, "seconds": duration}
    return writers[estimate.unit](estimate.mean)


def estimated(estimate: Estimate | None) -> str:
    """An estimate in its own unit, with its interval if it has one."""
    if estimate is None:
        return "-"
    if estimate.interval is None:
        return figure(estimate)
    low, high = estimate.interval
    if estimate.unit != "rate":
        return f"{figure(estimate)} ({amount(low)} to {amount(high)})"
    return rate_with_interval(estimate.mean, low, high)


def rate_with_interval(rate: float, low: float, high: float) -> str:
    """Such as "85.0% (76.7 to 90.7)"."""
    return f"{percent(rate)} ({100 * low:.1f} to {100 * high:.1f})"


def change_with_interval(change: Change) -> str:
    """A change with its interval, in percentage points for a rate."""
    write = signed_amount if change.is_count else points
    low, high = change.interval
    return f"{write(change.after - change.before)} ({write(low)} to {write(high)})"


def within_or_beyond_noise(change: Change) -> str:
    """ "within noise" if the interval of a change includes zero, and otherwise "beyond noise"."""
    low, high = change.interval
    return "within noise" if low <= 0 <= high else "beyond noise"


def signed_amount(count: float) -> str:
    """A change in a count, with its sign."""
    return ("-" if count < 0 else "+") + amount(abs(count))


def values_before_and_after(change: Change) -> tuple[str, str]:
    """The values before and after a change, each in its unit."""
    write = amount if change.is_count else percent
    return write(change.before), write(change.after)


def change_sentence(change: Change) -> str:
    """A change as a sentence, such as "success fell from 85.0% to 65.0%"."""
    before, after = values_before_and_after(change)
    return f"{change.label} {'fell' if change.after < change.before else 'rose'} from {before} to {after}"


def dollars(cost: float | None) -> str:
    """A cost, with more decimals the smaller it is."""
    if cost is None:
        return "unknown"
    if cost == 0:
        return "free"
    return f"${cost:,.2f}" if cost >= 1 else f"${cost:.4f}" if cost >= 0.0001 else f"${cost:.7f}"


def duration(seconds: float | None) -> str:
    """A time in milliseconds, seconds or minutes, or "-" if it is unknown."""
    if seconds is None:
        return "-"
    if seconds < 1:
        return f"{1000 * seconds:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.1f} min"


def counted(count: int, noun: str) -> str:
    """A number with its noun, as in "1 case" and "2 cases"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def differing(differences: list[str]) -> str:
    """What differs between two runs, in one line."""
    return "; ".join(differences) or "nothing that is recorded"


def listed(names: list[str], most: int = 12) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
