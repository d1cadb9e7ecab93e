# Stable principal component pursuit of a matrix (Zhou et al. 2010).
defaults:
  - family/admm
  - _self_
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: impulse
  - override /transform@_global_.transform: none

name: spcp
lam: theory  # λ_S/λ_L; theory = 1/√(max(m, n)·observed share) (Candès et al. 2011)
lam_low_rank: auto  # λ_L, in the data's units; auto = σ√(m + n), with σ estimated from the data
