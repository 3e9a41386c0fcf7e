import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from kinscore.caching import cached_property


@dataclass(frozen=True)
class Lazy:
    work: object

    @cached_property
    def value(self):
        return self.work()


def test_two_objects_compute_the_same_property_at_once():
    both = threading.Barrier(2, timeout=20)
    with ThreadPoolExecutor(2) as threads:
        assert set(threads.map(lambda each: each.value, [Lazy(both.wait), Lazy(both.wait)])) == {0, 1}


def test_threads_that_ask_one_object_share_one_result():
    calls, again = [], threading.Event()

    def work():
        calls.append(None)
        if len(calls) > 1:
            again.set()
        again.wait(0.1)
        return object()

    lazy = Lazy(work)
    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(lambda _: lazy.value, range(4)))) == len(calls) == 1


def test_an_object_with_a_cached_value_can_be_pickled():
    lazy = Lazy(list)
    lazy.value.append(1)
    assert pickle.loads(pickle.dumps(lazy)).value == [1]
