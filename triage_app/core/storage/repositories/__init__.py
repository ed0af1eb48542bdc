"""The SQL of a review store, in one repository per subject. See `transaction`."""
