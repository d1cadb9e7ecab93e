# Robust PCA with a low-rank core matrix (Liu, Chen and Zhu 2018).
defaults:
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: impulse
  - override /transform@_global_.transform: dft

name: irtpca
lam: paper  # λ₂; paper = 3/√(max(n1, n2)·n3)
lam_core: paper  # λ₁; paper = 1/√max(min(n1, n2), n3)
tol: 3.0e-4  # on ‖X − L − S‖/‖X‖, with the change in L included
max_iter: 500
mu: auto  # first penalty μ per unit of the data; auto = 1.25/σ₁ (Lin, Chen and Ma)
rho: auto  # growth of μ; a number gives the published loop, without over-relaxation
# The authors' loop for images in [0, 1] is mu=0.5 rho=1 max_iter=20.
