# Robust CUR completion of a matrix (Su 2025, Algorithm 3.2).
defaults:
  - override /sampling@_global_.sampling: ccs
  - override /noise@_global_.noise: scaled
  - override /transform@_global_.transform: none

name: rcurc
rank: auto  # r; auto = the best on held-out rows
tol: 2.0e-5  # on ‖residual‖/‖observations‖, the square root of the dissertation's eₖ
max_iter: 500
stop: holdout  # holdout: where the error on held-out rows is lowest; residual: at tol, as published
step: auto  # η, or [η_C, η_R, η_U]; auto = 1.5, and up to 1/rate while the residual falls fast
zeta: auto  # first threshold ζ₀, in the data's units; auto = 8 × the median observed magnitude
gamma: 0.8  # γ, the threshold's decay
