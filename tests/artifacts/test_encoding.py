import gc
import weakref

import numpy as np

from kinscore.artifacts import save


def test_what_was_saved_is_freed_without_a_collection_of_garbage(tmp_path):
    gc.disable()
    try:
        watched = weakref.ref(values := np.zeros(3))
        save({"values": [values]}, tmp_path)
        del values
        assert watched() is None
    finally:
        gc.enable()
