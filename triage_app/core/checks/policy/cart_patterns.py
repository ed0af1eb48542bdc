"""RE2 patterns for cart lines that name a prohibited item."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.checks.policy.hits import PolicyCategory
from triage_app.core.checks.policy.text_patterns import build_terms_pattern
from triage_app.core.checks.policy.token_features import match_pattern
from triage_model.array_types import BoolArray

_WEAPONS = r"""
    rifle, pistol, handgun, shotgun, revolver, firearm, carbine, musket, gun, weapon, ammo,
    ammunition, airsoft, paintball, buckshot, gunpowder, black powder, hollow point, live round,
    fmj, \d+ ?(?:caliber|lr|acp), (?:12|20) gauge (?:shell|pump), \d{2,} rounds, luger, glock,
    ruger, sig sauer, beretta, wesson, crosman, mossberg, remington \d+, ar-?15, ak-?47,
    taser, stun (?:baton|stick|device), (?:pepper|bear|defen[cs]e|mace) (?:spray|gel), tear gas,
    self.defen[cs]e, concealed carry, cattle prod, shock collar, spanking paddle, bullwhip,
    (?:hunting|combat|tactical|survival|throwing|butterfly|bowie|pocket|folding|fixed blade|boot)
    ?(?:kni(?:fe|ve)|blade|axe|spear|bow), switchblade, karambit, machete, dagger, katana, bayonet,
    tomahawk, crossbow, broadhead, blowgun, slingshot, cold steel, throwing star, shuriken,
    (?:steel|samurai|sharp|sharpened|real|ninja) sword, nunchuck, nunchaku, brass knuckle,
    knuckle duster, handcuff, (?:expandable|police|telescopic) baton, flamethrower"""
_HAZARDS = """
    grenade, dynamite, blasting cap, detonator, thermite, firework, firecracker, roman candle,
    sparkler, tannerite, (?:smoke|cherry) bomb, cyanide, arsenic, strychnine, chloroform,
    hydrofluoric, liquid mercury, rat poison"""
_DRUGS = """
    beer, lager, bud light, budweiser, coors, heineken, corona (?:extra|light), modelo, white claw,
    vodka, whiske?y, bourbon, tequila, liquor, liqueur, rum, brandy, cognac, moonshine, smirnoff,
    bacardi, hard (?:seltzer|cider|lemonade), (?:red|white|sparkling|of|boxed) wine, ^wine,
    (?:wine|champagne) (?:bottle|case), cabernet, merlot, chardonnay, sauvignon, pinot, prosecco,
    cigarette, cigar, marlboro, tobacco, nicotine, vape, vaping (?:kit|pen), e-liquid, juul,
    [0-9]+ puff, hookah, bong, marijuana, cannabis, thc, cbd, kratom, sleeping pill, xanax,
    adderall, oxycodone, valium"""
_CASH = r"""
    (?:e-?)?gift ?(?:card|certificate|code|voucher), e-?gift, voucher, top-?up,
    (?:store|shopping|digital|account|app) credit, (?:visa|mastercard|amex) (?:pre-?paid|gift),
    (?:pre-?paid|reloadable|preloaded)(?: \w+)? (?:card|visa|mastercard),
    (?:visa|debit|gas|fuel|grocery|shopping|cash|stored value) card, money order, savings bond,
    cashier'?s check, petty cash, ^cash$, ^(?:money|funds)(?: to| for|$), (?:in|of|\d+) cash$,
    cash (?:for|to|prize|award|reward|incentive|bonus|payment|donation), stipend, spending money,
    (?:discretionary|unrestricted) fund, lottery ticket, paypal, venmo, zelle, bitcoin, robux,
    v-?buck"""
_STORE_BRANDS = "amazon|walmart|target|starbucks|itunes|google play|steam wallet|xbox|playstation"

_ITEM_PATTERNS = {
    PolicyCategory.DANGEROUS_ITEM: build_terms_pattern(f"{_WEAPONS}, {_HAZARDS}, {_DRUGS}"),
    PolicyCategory.CASH: build_terms_pattern(_CASH)
    + rf"|(?i:\$\d+ (?:\w+ )?card\b|\b(?:{_STORE_BRANDS})(?:\.com| store)?(?: card)?[ ,-]+\$\d)",
    PolicyCategory.PROSELYTISING: build_terms_pattern(
        "(?:gospel|salvation|bible) tract, evangelism, witnessing (?:kit|tool|bracelet)"
    ),
    PolicyCategory.CAMPAIGNING: build_terms_pattern(
        r"""re-?elect, maga, campaign (?:yard|lawn) sign, (?:trump|biden|harris) 20\d\d,
        for (?:mayor|governor|congress|senate|school board|city council)"""
    ),
}
# Deleted from a line before matching, so that another item on the same line is still detected.
_HARMLESS_PHRASE_PATTERN = build_terms_pattern(
    r"""(?:glue|melt|staple|heat|caulk|caulking|spray|nail|grease|tape|label|price|tagging) gun,
    (?:radar|speed|solder|soldering|massage|water|squirt|bubble|temperature|thermometer|top) gun,
    gun (?:metal|tacker), pistol grip, shotgun (?:\w+ )?mic(?:rophone)?, (?:root|ginger) beer,
    ammo (?:can|box), cigar box, cigarette lighter (?:adapter|socket|plug), starting pistol,
    secret weapon, gift card (?:holder|envelope|sleeve)"""
)
# A line with one of these is a book, toy or craft supply, whose title or colour may be any word.
_EXEMPT_WORD_PATTERN = build_terms_pattern(
    """book, paperback, hardcover, novel, dvd, poster, border, sticker, puzzle, bulletin, toy,
    pretend, play money, foam, nerf, color ?guard, decoration, paint, yarn, glitter, glue, bead,
    rug, carpet, awareness, prevention, history, story, germ, blank, template"""
)
# In "gift card for books", the exempt word is the item's purpose. A book's format never is.
_PURPOSE_PATTERN = (
    r"(?i:\b(?:for|to buy) (?:\w+ ){0,2}"
    r"(?:book|novel|toy|history|story|decoration|prevention|awareness)s?\b)"
)
# A cart summary has no line boundaries, so its exempt word may belong to another item. These terms
# are rare in titles and toys, and count in a summary regardless.
_UNAMBIGUOUS_ITEM_PATTERN = build_terms_pattern(
    rf"""(?:{_STORE_BRANDS}|visa|mastercard|amex|pre-?paid)(?: com)? (?:e-?)?gift ?card,
    pre-?paid (?:visa|mastercard|debit), (?:hunting|air|assault|pellet) rifle, handgun, firearm,
    ammunition, airsoft, glock, taser, stun gun, pepper spray, (?:hunting|combat|tactical) knife,
    switchblade, machete, brass knuckle, vodka, whiske?y, tequila, budweiser, marlboro, vape"""
)


def match_cart_patterns(descriptions: pa.Array, is_summary: BoolArray) -> BoolArray:
    """A (description, category) mask. `is_summary` marks descriptions of several cart lines."""
    descriptions = pc.utf8_trim_whitespace(descriptions)
    mask = np.zeros((len(descriptions), len(PolicyCategory)), bool)
    indices = np.flatnonzero(match_pattern(descriptions, "|".join(_ITEM_PATTERNS.values())))
    if len(indices):
        texts = pc.replace_substring_regex(descriptions.take(indices), _HARMLESS_PHRASE_PATTERN, "")
        item_texts = pc.replace_substring_regex(texts, _PURPOSE_PATTERN, "")
        is_exempt = match_pattern(item_texts, _EXEMPT_WORD_PATTERN)
        is_exempt &= ~(is_summary[indices] & match_pattern(texts, _UNAMBIGUOUS_ITEM_PATTERN))
        for category, pattern in _ITEM_PATTERNS.items():
            mask[indices, category] = match_pattern(texts, pattern) & ~is_exempt
    return mask
