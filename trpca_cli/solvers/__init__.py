"""The solver contract, the iteration driver, parameter search, and one file for each method."""
