import gc
import weakref

import pytest

from tastegraph.blocks import workers


class Cycle:
    def __init__(self):
        self.own = self


@pytest.fixture(autouse=True)
def new_worker(monkeypatch):
    monkeypatch.setattr(workers, "_modules", 0)
    yield
    gc.unfreeze()


def test_libraries_are_hidden_from_the_collector_and_a_later_tasks_garbage_is_not():
    before = weakref.ref(Cycle())
    workers.settle()
    assert before() is None and len(gc.get_objects()) < gc.get_freeze_count() / 100
    held = Cycle()
    after = weakref.ref(held)
    workers.settle()
    del held
    gc.collect()
    assert after() is None
