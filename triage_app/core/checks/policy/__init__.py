"""Detection of screening-policy violations in the written fields and the cart lines.

hits            `PolicyCategory` and the hit types; the only module that is quick to import
detector        `detect_violations` for a chunk, and the hits of one of its rows
segmentation    sentences, and overlapping windows over long sentences
token_features  the features of each distinct token of a lexicon
classifier      the segment classifier and its file format
text_patterns   regular expressions for violations with a fixed form
cart_patterns   regular expressions for prohibited items
"""
