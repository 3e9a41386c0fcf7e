"""A made-up monthly panel, in which leaving spreads along calls."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
from scipy.special import expit

from kinscore.seeds import generator

_MONTHS = 12
_CIRCLE = 10
_CALLS_EACH = 2


def churn(size: int = 2000, now: datetime | None = None) -> dict[str, pa.Table]:
    """A year of customers and their calls, up to ``now``. The current month's outcome is not known yet.

    Customers mostly call within a circle of ten. They tend to leave once those they spoke to in the last three
    months have left, and a new customer then takes their place in the circle.
    """
    random = generator(0, "churn demo")
    end = np.datetime64((now or datetime.now(UTC)).astimezone(UTC).replace(tzinfo=None), "us")
    months = end.astype("datetime64[M]") + np.arange(1 - _MONTHS, 2).astype("timedelta64[M]")
    customer, tenure = np.arange(size), random.integers(1, 73, size)
    plans = random.choice(["monthly", "yearly", "family"], size * (_MONTHS + 1), p=[0.5, 0.3, 0.2])
    region = np.array(["north", "east", "south", "west"])[customer // _CIRCLE % 4]
    has_left = np.zeros(len(plans), bool)
    rows: list[pa.Table] = []
    calls: list[pa.Table] = []
    for index in range(_MONTHS):
        own = -3.6 - 0.02 * (tenure - 24) + 0.8 * (plans[customer] == "monthly")
        leaves = random.random(size) < expit(own + 5.5 * _share_gone(calls[-3:], has_left)[customer])
        month = {"customer_id": customer, "month": np.full(size, months[index], "datetime64[D]"), "tenure": tenure}
        churned = pa.array(leaves, mask=np.full(size, index == _MONTHS - 1))
        rows.append(pa.table(month | {"plan": plans[customer], "region": region, "churned": churned}))
        calls.append(_calls(random, customer, months[index : index + 2]))
        has_left[customer[leaves]] = True
        customer = np.where(leaves, customer.max() + np.cumsum(leaves), customer)
        tenure = np.where(leaves, 0, tenure + 1)
    made = pa.concat_tables(calls)
    return {"customer_months": pa.concat_tables(rows), "calls": made.filter(made["called_at"].to_numpy() < end)}


def _calls(random: np.random.Generator, customer: np.ndarray, month: np.ndarray) -> pa.Table:
    size, number = len(customer), len(customer) * _CALLS_EACH
    caller = np.repeat(np.arange(size), _CALLS_EACH)
    in_circle = (caller - caller % _CIRCLE + (caller + random.integers(1, _CIRCLE, number)) % _CIRCLE) % size
    callee = np.where(random.random(number) < 0.9, in_circle, random.integers(0, size, number))
    start, end = month.astype("datetime64[s]").astype(np.int64)
    called_at = (start + random.random(number) * (end - start)).astype(np.int64).astype("datetime64[s]")
    minutes = random.integers(2, 20, number)
    return pa.table(
        {"caller": customer[caller], "callee": customer[callee], "minutes": minutes, "called_at": called_at}
    )


def _share_gone(calls: list[pa.Table], has_left: np.ndarray) -> np.ndarray:
    """Return the share of each customer's minutes that were spent with customers who have left."""
    gone, total = np.zeros((2, len(has_left)))
    for month in calls:
        caller, callee, minutes = (month[name].to_numpy() for name in ("caller", "callee", "minutes"))
        for one, other in (caller, callee), (callee, caller):
            np.add.at(gone, one, minutes * has_left[other])
            np.add.at(total, one, minutes)
    return np.asarray(gone / np.maximum(total, 1))
