"""The editor of the policy rules."""
