from threading import Barrier, Event, Lock
from time import sleep

from triage_model.parallel import execution
from triage_model.progress import Progress


def test_background_job_uses_every_core_until_its_event_is_set(monkeypatch):
    monkeypatch.setattr(execution, "cpu_count", lambda: 2)
    start_event, exclusive_lock = Event(), Lock()
    barrier = Barrier(2, start_event.set, timeout=30)

    def process_item(index):
        if index < 2:
            barrier.wait()  # raises BrokenBarrierError unless both items run concurrently
        else:
            assert exclusive_lock.acquire(blocking=False)
            sleep(0.01)
            exclusive_lock.release()
        return index

    progress = Progress().to_background(start_event)
    assert execution.map_in_threads(process_item, range(6), progress, "") == list(range(6))
