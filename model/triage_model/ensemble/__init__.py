"""The fitted model, its stacks and meta-learners."""
