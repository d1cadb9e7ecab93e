"""An omics cohort: genes × samples × views, read from one table per view or generated."""
