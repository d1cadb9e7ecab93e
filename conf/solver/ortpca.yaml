# Robust PCA against wholly corrupt samples, which lie along the second axis (Zhou and Feng 2017).
defaults:
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: samples
  - override /transform@_global_.transform: dft

name: ortpca
lam: theory  # λ; theory = 1/√(ln n2) under the DFT
tol: 3.0e-4  # on ‖X − L − S‖/‖X‖, with the change in L included
max_iter: 500
mu: auto  # first penalty μ per unit of the data; auto = 1.25/σ₁ (Lin, Chen and Ma)
rho: auto  # growth of μ; a number gives the published loop, without over-relaxation
