"""Completes a window's pending layouts before it is painted."""

from PySide6.QtCore import QCoreApplication, QEvent, QObject

# The depth of the nested widgets whose size follows their content.
MAX_LAYOUT_PASSES = 8


class LayoutFlushFilter(QObject):
    """An event filter for a top-level widget.

    Qt propagates a size change by one ancestor per event loop iteration, and paints in between.
    A chart that grows would be painted several times, and at first over its neighbours.
    """

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.UpdateRequest, QEvent.Type.Resize):
            for _ in range(MAX_LAYOUT_PASSES):
                QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        return False
