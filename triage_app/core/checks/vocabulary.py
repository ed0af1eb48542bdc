"""Word lists for the cart and personal data checks."""

# A line with one of these may cost hundreds of dollars, even if it also names a consumable.
DURABLE_WORDS = """
bundle cabinet carpet cart center chromebook computer cutter desk display doodler easel ipad kit
laminator laptop machine pallet printer projector rack rug shredder station system table tablet
"""

# Sites that teachers name as tools. A page on one may be personal, so only bare domains are exempt.
PUBLIC_SITES = """
abcmouse abcya amazon brainpop classdojo code coolmath donorschoose edmodo getepic gonoodle google
ixl kahoot khanacademy newsela pbskids quizlet raz-kids razkids readworks scholastic spellingcity
starfall tumblebooks youtube
"""
