# Principal component pursuit of a matrix (Candès et al. 2011).
defaults:
  - family/admm
  - _self_
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: impulse
  - override /transform@_global_.transform: none

name: pcp
lam: theory  # λ; theory = 1/√(max(m, n)·observed share) (Candès et al. 2011)
tol: 1.0e-3  # on ‖X − L − S‖/‖X‖, with the change in L included
