# Completion by the tensor nuclear norm (Zhang and Aeron 2017).
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: dft

name: tnn
tol: 1.0e-4  # on ‖X − L − S‖/‖X‖, with the change in L included
max_iter: 500
mu: auto  # first penalty μ per unit of the data; auto = 1.25/σ₁ (Lin, Chen and Ma)
rho: auto  # growth of μ; a number gives the published loop, without over-relaxation
