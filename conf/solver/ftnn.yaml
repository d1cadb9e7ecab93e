# Framelet tensor nuclear norm completion (Jiang, Ng, Zhao and Huang 2020).
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: ftnn
filter: linear  # haar, linear or cubic
levels: 1
tol: 3.0e-4  # on ‖X − L − S‖/‖X‖, with the change in L included
max_iter: 500
mu: auto  # first penalty μ per unit of the data; auto = 1.25/σ₁ (Lin, Chen and Ma)
rho: auto  # growth of μ; a number gives the published loop, without over-relaxation
# The authors' β = 1 on data in [0, 1] is mu=1 rho=1.
