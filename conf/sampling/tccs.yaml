# Tensor cross-concentrated sampling: scattered entries of some rows and columns (Su 2025, Algorithm 2.5).
name: tccs
rate: 0.3  # α = 2δp − δ²p², the observed share
delta: 0.27  # δ, the share of rows and of columns
p: null  # the probability within each strip, instead of the rate
