# Robust PCA by the sum of the unfoldings' nuclear norms (HoRPCA).
defaults:
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: impulse
  - override /transform@_global_.transform: none

name: snn
lam: 1.0  # weight of ‖S‖₁
alpha: auto  # [α₁, α₂, α₃]; auto = √(the unfolding's longer side), shared among modes of at least 8 rows
tol: 3.0e-4  # on ‖X − L − S‖/‖X‖, with the change in L included
max_iter: 500
mu: auto  # first penalty μ per unit of the data; auto = 1.25/σ₁ (Lin, Chen and Ma)
rho: auto  # growth of μ; a number gives the published loop, without over-relaxation
