"""Made-up houses, whose neighbours say something that the features do not."""

import numpy as np
import pyarrow as pa
from scipy.spatial import KDTree

from kinscore.graph import EdgeList
from kinscore.seeds import generator

_NEIGHBOURS = 6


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
