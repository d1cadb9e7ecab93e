# Cross-concentrated sampling of the matrix that matrix solvers see (Su 2025, Chapter 3).
name: ccs
rate: 0.3  # α = 2δp − δ²p², the observed share
delta: 0.3  # δ, the share of rows and of columns
p: null  # the probability within each strip, instead of the rate
