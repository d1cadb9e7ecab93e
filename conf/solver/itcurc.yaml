# Iterative t-CUR completion from cross-concentrated samples (Su 2025, Algorithm 2.6).
defaults:
  - override /sampling@_global_.sampling: tccs
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: dft

name: itcurc
rank: auto  # r; auto = the best on held-out rows
tol: 1.0e-4  # on ‖residual‖/‖observations‖, the square root of the dissertation's eₖ
max_iter: 500
stop: holdout  # holdout: where the error on held-out rows is lowest; residual: at tol, as published
step: auto  # η, or [η_C, η_R, η_U]; auto = 1.5, and up to 1/rate while the residual falls fast
