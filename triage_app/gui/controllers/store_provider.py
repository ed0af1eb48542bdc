"""Opens the local review stores on first use."""

from __future__ import annotations

from triage_app.gui.lazy_modules import storage


class StoreProvider:
    """Owns the main store and the practice store."""

    def __init__(self) -> None:
        self._stores: dict[bool, storage.ReviewStore] = {}

    def get_store(self, is_practice: bool = False) -> storage.ReviewStore:
        """Return the main store or the sample's practice store. Call it on a worker."""
        if is_practice not in self._stores:
            self._stores[is_practice] = (
                storage.ReviewStore.open_practice_store() if is_practice else storage.ReviewStore()
            )
        return self._stores[is_practice]

    def close_stores(self) -> None:
        """Close every open store. No job may be running."""
        while self._stores:
            self._stores.popitem()[1].close()
