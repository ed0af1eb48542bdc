"""The limit on highlighted spans, which checks, search and reasons share."""

# Per word, search term or finding. Only an abnormally long text reaches this limit.
MAX_SPANS = 200
