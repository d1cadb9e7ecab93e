# Robust CUR completion of a matrix (Su 2025, Algorithm 3.2).
defaults:
  - family/cross
  - family/robust_cross
  - _self_
  - override /sampling@_global_.sampling: ccs
  - override /noise@_global_.noise: scaled
  - override /transform@_global_.transform: none

name: rcurc
start: zero
tol: 2.0e-5  # on ‖residual‖/‖observations‖, the square root of the dissertation's eₖ
