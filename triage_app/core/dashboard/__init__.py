"""The statistics of one batch's review. The entry point is `summary.compute_dashboard`."""
