"""One application's explanation, as text and as JSON."""

import json
from collections.abc import Sequence

from scipy.special import expit

from triage_app.cli.formatters.console import format_numeric_table
from triage_app.cli.formatters.findings import format_findings, serialize_findings
from triage_app.core.checks.findings import Finding
from triage_app.core.form_fields import get_field_titles, has_default_label
from triage_model.data.schema import CART_KEY, FormSchema
from triage_model.explanation.types import Explanation

_MIN_DISPLAYED_LOG_ODDS = 0.005
_UNUSED_FEATURE_LABEL = "not used by this model"


def format_explanation_json(
    explanation: Explanation, findings: Sequence[Finding], schema: FormSchema, is_provisional: bool
) -> str:
    """Return `explanation` and `findings` as JSON. The keys are part of the public interface."""
    key_counts: dict[str, dict[str, int]] = {field: {} for field in schema.text_keys}
    for key_count in explanation.key_counts:
        key_counts[key_count.field][key_count.term] = key_count.count
    document = {
        "id": explanation.id,
        "approval_probability": explanation.probability,
        "provisional": is_provisional,
        "base_log_odds": explanation.base_log_odds,
        "approximate": explanation.is_approximate,
        "reasons": [
            {"group": reason.group, "statement": reason.statement, "log_odds": reason.log_odds}
            for reason in explanation.reasons
        ],
        "contributions": [
            {
                "feature": contribution.feature,
                "group": contribution.group,
                "value": contribution.value,
                "log_odds": contribution.log_odds,
            }
            for contribution in explanation.contributions
        ],
        "sentiment": {
            field: {"polarity": sentiment.polarity, "subjectivity": sentiment.subjectivity}
            for field, sentiment in explanation.sentiment.items()
        },
        "key_counts": key_counts,
        "questions": {question.key: question.label for question in schema.questions},
        **serialize_findings(findings),
    }
    return json.dumps(document, indent=2)


def format_explanation_text(
    explanation: Explanation, findings: Sequence[Finding], schema: FormSchema, is_provisional: bool
) -> str:
    """Return `explanation` and `findings` as plain text, omitting negligible reasons."""
    reason_lines = [
        f"  {reason.log_odds:+7.3f}  {'Raises' if reason.log_odds > 0 else 'Lowers'}  "
        + reason.statement
        + (f" ({reason.detail})" if reason.detail else "")
        for reason in explanation.reasons
        if abs(reason.log_odds) >= _MIN_DISPLAYED_LOG_ODDS
    ]
    headings = {
        field: field if field == CART_KEY or has_default_label(schema, field) else title
        for field, title in get_field_titles(schema).items()
    }
    sentiment_rows = [
        [
            headings[field],
            f"{sentiment.polarity:+.2f}",
            f"{sentiment.subjectivity:.2f}",
            "" if sentiment.is_used else _UNUSED_FEATURE_LABEL,
        ]
        for field, sentiment in explanation.sentiment.items()
        if field != CART_KEY or schema.has_carts
    ]
    counts = {
        field: "  ".join(
            f"{key_count.label}{'' if key_count.is_used else '°'} {key_count.count}"
            for key_count in explanation.key_counts
            if key_count.field == field and key_count.count
        )
        for field in schema.text_keys
    }
    qualifier = "approximate " if explanation.is_approximate else ""
    base_probability = expit(explanation.base_log_odds)
    score, base_score = (
        f"{explanation.probability:.1%} chance of approval",
        f"{base_probability:.1%}",
    )
    if is_provisional:
        score = f"provisional score {100 * explanation.probability:.1f}"
        base_score = f"{100 * base_probability:.1f}"
    return "\n".join(
        [
            f"{explanation.id}: {score}",
            format_findings(findings),
            f"\nWhy, starting from {base_score} ({qualifier}SHAP values in log-odds)",
            *reason_lines,
            "\nTone",
            format_numeric_table([["", "polarity", "subjectivity", ""], *sentiment_rows]),
            f"\nKey characters and terms (° {_UNUSED_FEATURE_LABEL})",
            *(f"  {headings[field]:9} {summary}" for field, summary in counts.items() if summary),
        ]
    )
