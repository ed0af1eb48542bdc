"""Advisory checks of an application. None of them uses the model.

flags            `CheckFlag`: the kinds of finding
findings         `Finding` and the other result types
default_policy   the send-back reasons and checklist of a new store
rules            `RuleSet`: the disabled built-in rules and an admin's custom rules
custom_rules     `check_custom_rule`: the rows and findings of one custom rule
batch_flags      `BatchFlags`: the flags and lane of each row, under one `RuleSet`
checker          `BatchChecker`: findings for one application, flags for a batch
duplicates       `DuplicateIndex`: essays that repeat another application's
text_comparison  `compare_texts`: the shared and unique passages of two texts
similarity       `SimilarityIndex`: the nearest decided applications

Of these, only `flags`, `findings`, `default_policy`, `rules` and `text_comparison` can be imported
without NumPy and pandas.
"""
