"""What each rule flags, in the editor's words."""

from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.rules import CustomRule
from triage_app.core.programme import Programme

BUILT_IN_DESCRIPTIONS = {
    CheckFlag.NO_TEXT: "The title, both essays and the summary are empty.",
    CheckFlag.PERSONAL_GAIN: "The teacher, their family or their friends would keep, resell or "
    "profit from what is funded.",
    CheckFlag.DANGEROUS_ITEM: "The text or the cart asks for a weapon, alcohol, drugs or another "
    "item that endangers students.",
    CheckFlag.CASH: "The text or the cart asks for cash, gift cards or vouchers.",
    CheckFlag.STUDENT_IDENTITY: "The text gives one student's name, diagnosis, address or "
    "immigration status. A statement about the whole class is acceptable.",
    CheckFlag.DEMEANING: "The text demeans students, parents, the school or the community, or "
    "uses improper language.",
    CheckFlag.PROSELYTISING: "The project promotes a religion. Teaching about religions is "
    "acceptable.",
    CheckFlag.CAMPAIGNING: "The text endorses a candidate or a party.",
    CheckFlag.PROMOTION: "The text promises rewards to donors, advertises, or has a legal "
    "disclaimer.",
    CheckFlag.TEMPLATE: "The text has a placeholder, filler text or a chatbot's remarks.",
    CheckFlag.NOT_ENGLISH: "An essay is not in English, so the score is unreliable.",
    CheckFlag.PADDING: "Passages or item names are repeated, or an essay only echoes the summary "
    "or the cart.",
    CheckFlag.UNMENTIONED_ITEMS: "A costly cart line, or most of the cart, is never mentioned. "
    "The amount is set in File > Preferences.",
    CheckFlag.IMPLAUSIBLE_PRICE: "A price is zero or far too high for the item.",
    CheckFlag.IMPLAUSIBLE_QUANTITY: "The cart has more of an item than a class could use. Cheap "
    "supplies, such as pencils, have a higher limit.",
    CheckFlag.PERSONAL_DATA: "The text gives an email address, link, phone number, social media "
    "handle or room number.",
    CheckFlag.DUPLICATE: "The essay closely repeats that of another application.",
    CheckFlag.SHORT_ESSAY: "An essay is empty, or far shorter than is usual in the batch.",
    CheckFlag.WORD_ORDER: "An essay's words seem to be in random order.",
    CheckFlag.SPELLING: "Many different words are misspelt.",
    CheckFlag.CAPITALS: "Much of an essay is in capitals.",
}
_GENERAL_DESCRIPTIONS = BUILT_IN_DESCRIPTIONS | {
    CheckFlag.NO_TEXT: "No question is answered.",
    CheckFlag.DEMEANING: "The text demeans people, or uses improper language.",
    CheckFlag.NOT_ENGLISH: "An answer is not in English, so the score is unreliable.",
    CheckFlag.PADDING: "Passages are repeated, or an answer only echoes the others.",
    CheckFlag.PERSONAL_DATA: "The text gives an email address or a phone number.",
    CheckFlag.DUPLICATE: "An answer closely repeats that of another application.",
    CheckFlag.SHORT_ESSAY: "An answer is empty or very short, where nearly all others are not.",
    CheckFlag.WORD_ORDER: "An answer's words seem to be in random order.",
    CheckFlag.CAPITALS: "Much of an answer is in capitals.",
}


def describe_built_in_rule(flag: CheckFlag, programme: Programme) -> str:
    return (BUILT_IN_DESCRIPTIONS if programme.is_classroom else _GENERAL_DESCRIPTIONS)[flag]


def describe_custom_rule(rule: CustomRule) -> str:
    """Return a sentence that says how the phrases and limits of `rule` combine."""
    line = "a cart line with one" if rule.phrases and "cart" in rule.fields else "a cart line"
    limits = [
        template.format(line=line, limit=limit)
        for template, limit in (
            ("{line} costs over ${limit:,.0f}", rule.max_line_cost),
            ("the total is over ${limit:,.0f}", rule.max_total_cost),
            ("{line} has a quantity over {limit:,.0f}", rule.max_quantity),
        )
        if limit is not None
    ]
    conditions = ["one of the words appears" if rule.phrases else "", " or ".join(limits)]
    return f"Flags an application if {', and '.join(filter(None, conditions))}."
