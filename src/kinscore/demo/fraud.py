"""Made-up accounts, among which rings of fraudsters share devices, addresses and streets."""

import numpy as np
import pyarrow as pa

from kinscore.seeds import generator

_RING = 10
_FRAUD_SHARE = 0.06
_CONFIRMED_SHARE = 0.3


def fraud(size: int = 5000) -> dict[str, pa.Table]:
    """Under a third of the fraudsters are confirmed, and their accounts closed. Households share things too."""
    random = generator(0, "fraud demo")
    ids, place = np.arange(size), random.permutation(size)
    is_fraud = place < _FRAUD_SHARE * size
    # A ring is numbered by its first member, and so is a household of two.
    group = place - place % np.where(is_fraud, _RING, 2)

    def shared(rows: np.ndarray, chance: float) -> np.ndarray:
        """Number something that is the group's with this chance, and otherwise the account's own."""
        return np.where(random.random(len(rows)) < chance, group[rows], size + place[rows])

    address = shared(ids, 0.4)
    homes = random.normal([4.9, 52.4], [0.3, 0.2], (2 * size, 2))
    lon, lat = (homes[shared(ids, 0.5)] + random.normal(0, 0.001, (size, 2))).round(5).T
    confirmed = is_fraud & (random.random(size) < _CONFIRMED_SHARE)
    accounts = {
        "id": ids,
        "account_age": random.exponential(np.where(is_fraud, 500, 800)).round(),
        "address_hash": np.char.mod("%08x", address * 2654435761 % 2**32),
        "lon": lon,
        "lat": lat,
        "status": np.where(confirmed, "closed", "open"),
        "confirmed_fraud": pa.array(confirmed, mask=~confirmed),
    }
    user = np.repeat(ids, 3)
    device = np.where(random.random(len(user)) < 0.1, "unknown", np.char.mod("D%05d", shared(user, 0.35)))
    return {
        "accounts": pa.table(accounts),
        "logins": pa.table({"account_id": user, "device_id": device}),
        "orders": _orders(random, is_fraud),
    }


def _orders(random: np.random.Generator, is_fraud: np.ndarray) -> pa.Table:
    buyer = np.repeat(np.arange(len(is_fraud)), random.poisson(4, len(is_fraud)))
    seconds = random.integers(0, 365 * 86_400, len(buyer)).astype("timedelta64[s]")
    is_online = random.random(len(buyer)) < np.where(is_fraud[buyer], 0.75, 0.6)
    return pa.table(
        {
            "account_id": buyer,
            "placed_at": np.datetime64("2024-01-01T00:00:00") + seconds,
            "amount": random.lognormal(3.5 + 0.25 * is_fraud[buyer], 0.7).round(2),
            "channel": np.where(is_online, random.choice(["web", "app"], len(buyer)), "shop"),
        }
    )
