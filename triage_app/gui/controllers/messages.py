"""The banners that controllers can write to, without depending on widgets."""

from typing import Protocol

from triage_app.gui.tasks.scheduler import Callback


class MessageView(Protocol):
    """Displays one message, with an optional action link."""

    def show_message(
        self, message: str, action_text: str = "", on_action: Callback | None = None
    ) -> None: ...

    def hide(self) -> None: ...


class ErrorReporter(MessageView, Protocol):
    """A `MessageView` that also reports exceptions."""

    def report_error(
        self, error: BaseException, action_text: str = "", on_action: Callback | None = None
    ) -> None: ...
