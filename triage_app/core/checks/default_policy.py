"""The default send-back reasons and checklist of a new store."""

from collections.abc import Sequence
from typing import NamedTuple

from triage_app.core.programme import Programme


class SendBackReason(NamedTuple):
    """A reason for sending an application back. `feedback_text` goes in the applicant's note."""

    name: str
    feedback_text: str = ""


DEFAULT_SEND_BACK_REASONS = (
    SendBackReason(
        "Cart items not explained",
        "Please make sure that your essay accounts for everything in your cart.",
    ),
    SendBackReason(
        "Essay and cart do not match",
        "Your essay asks for things that are not in your cart. "
        "Please change one of them so that the two match.",
    ),
    SendBackReason(
        "Identifying details",
        "To keep your students safe, please remove their names and any contact details, "
        "links or room numbers.",
    ),
    SendBackReason(
        "Too little detail",
        "Please tell donors more about your students and what they will do with these materials.",
    ),
    SendBackReason(
        "Benefit to students unclear",
        "Please explain how your students will benefit directly from this project.",
    ),
    SendBackReason(
        "Item not eligible",
        "Your cart has an item that we cannot fund. Please remove or replace it.",
    ),
    SendBackReason(
        "Quantity or price looks wrong",
        "Please check the quantities and prices in your cart.",
    ),
    SendBackReason(
        "Hard to read",
        "Please check the spelling and capital letters, so that donors can follow your story.",
    ),
    SendBackReason(
        "Copy of another application",
        "This request closely repeats another one. Please describe this project in your own words.",
    ),
    SendBackReason(
        "Unsuitable content",
        "Please remove wording that promotes a religion or a political cause, "
        "or that could hurt or embarrass a student.",
    ),
    SendBackReason(
        "Personal gain",
        "Everything that is funded must stay with your students. Please remove anything that "
        "would benefit you, your family or your friends.",
    ),
    SendBackReason(
        "Donor rewards or promotion",
        "Please remove any promise of rewards to donors, any advertising and any legal disclaimer.",
    ),
    SendBackReason(
        "Padding or template text",
        "Please remove repeated passages and any text from a template or chatbot, and describe "
        "the project in your own words.",
    ),
    SendBackReason("Other"),
)

DEFAULT_CHECKLIST = (
    "The essays say who the students are and what they will do.",
    "The essay or summary accounts for the cart, above all its costly items.",
    "Everything that the essay asks for is in the cart.",
    "The materials benefit students directly.",
    "Quantities and prices suit the class and the project.",
    "No student is named, and there are no contact details, links or room numbers.",
    "Nothing promotes a religion or a political cause, or demeans anyone.",
    "The text is the teacher's own, and a donor could follow it.",
)

# A reason keeps its name in every programme, so that decisions and rules stay comparable.
_GENERAL_REASONS = (
    SendBackReason(
        "Too little detail", "Please tell us more about what you plan to do, and why it matters."
    ),
    SendBackReason("Benefit unclear", "Please explain who will benefit from this, and how."),
    SendBackReason("Not eligible", "This request is outside what we can fund."),
    SendBackReason("Amount not explained", "Please explain how you arrived at the amount."),
    SendBackReason("Identifying details", "Please remove any contact details from your answers."),
    SendBackReason("Hard to read", "Please check the spelling and capital letters."),
    SendBackReason(
        "Copy of another application",
        "This request closely repeats another one. Please describe it in your own words.",
    ),
    SendBackReason("Unsuitable content", "Please remove wording that could hurt or offend."),
    SendBackReason(
        "Padding or template text",
        "Please remove repeated passages and any text from a template or chatbot.",
    ),
    SendBackReason("Other"),
)
_GENERAL_CHECKLIST = (
    "Every required question is answered.",
    "The programme funds such requests.",
    "It is clear who will benefit, and how.",
    "What is asked for suits the plan.",
    "The text is the applicant's own, and demeans nobody.",
)


def select_reasons(stored: Sequence[SendBackReason], programme: Programme) -> list[SendBackReason]:
    """Return `stored` if an admin has edited it, or else the defaults of `programme`."""
    if tuple(stored) != DEFAULT_SEND_BACK_REASONS:
        return list(stored)
    reasons = DEFAULT_SEND_BACK_REASONS if programme.is_classroom else _GENERAL_REASONS
    return [
        reason for reason in reasons if programme.has_carts or "cart" not in reason.feedback_text
    ]


def select_checklist(stored: Sequence[str], programme: Programme) -> list[str]:
    """Return `stored` if an admin has edited it, or else the default of `programme`."""
    if tuple(stored) != DEFAULT_CHECKLIST:
        return list(stored)
    items = DEFAULT_CHECKLIST if programme.is_classroom else _GENERAL_CHECKLIST
    return [item for item in items if programme.has_carts or "cart" not in item]
