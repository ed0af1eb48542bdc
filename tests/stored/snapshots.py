"""Snapshots of stored data as users see it. They are recorded at a release and compared later."""

from triage_app.core.config.preferences import Preferences
from triage_app.core.model_registry import ModelRegistry
from triage_app.core.readers import read_batch
from triage_model.explanation.explain import explain_application


def select_stored_keys(actual, expected):
    """Return `actual` without the keys, at any depth, that later releases added to `expected`."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        shared_keys = actual.keys() & expected.keys()
        return {key: select_stored_keys(actual[key], expected[key]) for key in shared_keys}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_stored_keys, actual, expected))
    return actual


def read_decisions(review):
    """Return each row's current decision or draft note, as exported."""
    columns = ["decision", "decision_reasons", "reviewer", "decided_at", "note"]
    rows = review.build_export_table().select(columns).to_pylist()
    return [{name: str(value or "") for name, value in row.items()} for row in rows]


def read_history(store):
    def describe_decision(decision):
        content = store.load_content(decision)
        attributes = [
            decision.source_id,
            decision.model_name,
            decision.score,
            decision.is_blind,
            decision.is_bulk,
        ]
        return [*attributes, content and [content["project"], content["lines"]]]

    return list(map(describe_decision, store.get_history_page()))


def read_policy(store):
    return {
        "reasons": list(map(list, store.get_send_back_reasons())),
        "checklist": store.get_checklist(),
    }


def compute_scores(model, batch):
    strongest = explain_application(model, batch, 0).contributions[0]
    return [*model.predict_probability(batch).tolist(), strongest.log_odds]


def compute_registry_scores(batch):
    registry = ModelRegistry()
    entries = [entry for entry in registry.list_entries() if not entry.is_starter]
    return {entry.name: compute_scores(registry.load_by_key(entry.key), batch) for entry in entries}


def read_preferences():
    return Preferences.load_from_disk().model_dump(mode="json")


def read_mapped_titles(directory):
    return read_batch(directory / "own-headers.csv").batch.applications["title"].tolist()
