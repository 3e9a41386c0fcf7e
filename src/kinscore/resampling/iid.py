"""The ordinary bootstrap, which takes no notice of the links. On dependent data its intervals are too narrow."""

import numpy as np
from scipy.sparse import eye_array

from kinscore.data import Dataset
from kinscore.resampling.arguments import check_whole
from kinscore.resampling.blocks import BlockSample
from kinscore.resampling.contract import Bootstrap
from kinscore.resampling.pseudo_units import Units, replicate_stream


class IidBootstrap(Bootstrap):
    """Draws ids with replacement. In a panel an id brings all its rows."""

    def __init__(self, data: Dataset, seed: int = 0) -> None:
        self._data, self._units, self._seed = data, Units.of(data), check_whole("seed", seed, 0)

    def on(self, rows: np.ndarray) -> BlockSample:
        return BlockSample(eye_array(len(self._units), format="csr"), self._units.of_row[rows], "ids")

    def pseudosample(self, replicate: int) -> Dataset:
        """Return as many ids as the data has. A copy is linked to every copy of its neighbours."""
        count = len(self._units)
        drawn = np.sort(replicate_stream(self._seed, "iid", replicate).integers(count, size=count))
        return self._data.take(self._units.rows(drawn)[0])
