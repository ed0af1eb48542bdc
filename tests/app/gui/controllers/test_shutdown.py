from triage_app.gui.controllers.shutdown import ShutdownCoordinator


class FakeGuard:
    def __init__(self, has_unsaved_work=True):
        self.has_unsaved_work = has_unsaved_work
        self.on_confirmed = None

    def confirm_close(self, on_confirmed):
        self.on_confirmed = on_confirmed

    def confirm(self):
        self.has_unsaved_work = False
        self.on_confirmed()


def test_quit_consults_guards_in_order(qtbot):
    coordinator, guards = ShutdownCoordinator(), [FakeGuard(), FakeGuard()]
    coordinator.add_batch_guard(guards[0])
    coordinator.add_quit_guard(guards[1])
    for guard in guards:
        assert guard.on_confirmed is None
        assert coordinator.try_defer_quit()
        with qtbot.waitSignal(coordinator.quit_requested):
            guard.confirm()
    assert not coordinator.try_defer_quit()


def test_close_batch_consults_only_batch_guards(qapp):
    coordinator, events = ShutdownCoordinator(), []
    batch_guard, quit_guard = FakeGuard(has_unsaved_work=False), FakeGuard()
    coordinator.add_quit_guard(quit_guard)
    coordinator.add_batch_guard(batch_guard)
    coordinator.confirm_close_batch(lambda: events.append("closed"))
    assert events == []
    batch_guard.confirm()
    assert (events, quit_guard.on_confirmed) == (["closed"], None)
