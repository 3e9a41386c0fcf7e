"""Made-up tables in which the links say something that the features do not."""

import numpy as np
import pyarrow as pa
from scipy.spatial import KDTree
from scipy.special import expit

from kinscore.graph import EdgeList
from kinscore.seeds import generator

_CIRCLE = 20
_CALLS_EACH = 4
_NEIGHBOURS = 6


def churn(size: int = 5000) -> dict[str, pa.Table]:
    """Customers who mostly call within a circle of 20, and who tend to leave when those they call do."""
    random = generator(0, "churn demo")
    caller = np.repeat(np.arange(size), _CALLS_EACH)
    in_circle = (caller - caller % _CIRCLE + (caller + random.integers(1, _CIRCLE, len(caller))) % _CIRCLE) % size
    callee = np.where(random.random(len(caller)) < 0.9, in_circle, random.integers(0, size, len(caller)))
    calls = EdgeList.from_pairs(size, caller, callee).normalised

    tenure, tickets = random.integers(1, 73, size), random.poisson(1.0, size)
    plan = random.choice(["monthly", "yearly", "family"], size, p=[0.5, 0.3, 0.2])
    own_log_odds = -0.03 * (tenure - 36) + 0.5 * (tickets - 1) + 0.8 * (plan == "monthly") - 0.5
    churned = random.random(size) < expit(own_log_odds)
    for _ in range(60):
        reconsiders = random.random(size) < 0.5
        leaves = random.random(size) < expit(own_log_odds + 2.8 * (calls @ np.where(churned, 1.0, -1.0)))
        churned = np.where(reconsiders, leaves, churned)

    customers = {"customer_id": np.arange(size), "tenure_months": tenure, "support_tickets": tickets, "plan": plan}
    return {
        "customers": pa.table(customers | {"churned": pa.array(churned, mask=random.random(size) < 0.3)}),
        "calls": pa.table({"caller": caller, "callee": callee}),
    }


def house_prices(size: int = 4000) -> dict[str, pa.Table]:
    """Houses on a plane, whose log prices share an unrecorded effect with their nearest neighbours."""
    random = generator(0, "house prices demo")
    places = random.random((size, 2))
    house = np.repeat(np.arange(size), _NEIGHBOURS)
    neighbour = KDTree(places).query(places, _NEIGHBOURS + 1)[1][:, 1:].ravel()
    adjoining = EdgeList.from_pairs(size, house, neighbour).row_standardised

    area, age = random.normal(130, 35, size).clip(40).round(), random.integers(0, 90, size)
    style = random.choice(["detached", "terraced", "flat"], size)
    location = shock = random.normal(0, 0.1, size)
    for _ in range(100):
        location = shock + 0.9 * (adjoining @ location)
    price = np.exp(11.8 + 0.005 * area - 0.003 * age + 0.15 * (style == "detached") + location).round(-2)

    parcel = np.char.mod("P%05d", np.arange(size))
    houses = {"parcel": parcel, "area": area, "age": age, "style": style}
    return {
        "houses": pa.table(houses | {"price": pa.array(price, mask=random.random(size) < 0.5)}),
        "adjoining": pa.table({"parcel": parcel[house], "neighbour": parcel[neighbour]}),
    }


EXAMPLES = {"churn": churn, "house_prices": house_prices}
