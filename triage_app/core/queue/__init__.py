"""Sorting, filtering and searching a batch. The entry point is `queue.ReviewQueue`.

Nothing is re-exported, so that the GUI can import `search_terms` without pandas.
"""
