from functools import partial

from kinscore.units import apart, drawing_on, gather, key_of


def test_a_unit_set_apart_does_not_take_the_results_of_namesakes_on_a_shelf():
    inner_folds = partial(gather, {"fold 1": lambda: "its own"})
    with drawing_on({key_of(["fold 1"]): "the job's"}):
        assert (apart(inner_folds)(), inner_folds()) == ({"fold 1": "its own"}, {"fold 1": "the job's"})
