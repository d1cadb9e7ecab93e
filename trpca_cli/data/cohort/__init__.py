"""An omics cohort: views of the same samples, read from files or generated."""
