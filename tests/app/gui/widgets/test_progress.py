from triage_app.gui.tasks.scheduler import Task
from triage_app.gui.widgets.progress import PROGRESS_BAR_STEPS, ProgressBanner


def test_progress_banner_is_visible_until_latest_task_finishes(qtbot):
    banner = ProgressBanner()
    qtbot.addWidget(banner)
    first_task, second_task = Task(), Task()
    banner.track_task("First", first_task)
    banner.track_task("Second", second_task)
    second_task.progress_changed.emit("Scoring", 0.5)
    first_task.finished.emit()
    assert banner.isVisible()
    assert banner.progress_bar.value() == PROGRESS_BAR_STEPS // 2
    second_task.finished.emit()
    assert not banner.isVisible()
