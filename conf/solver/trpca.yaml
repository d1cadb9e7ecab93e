# Tensor robust PCA under a right-invertible transform (Axioms 14(2):99, 2025).
defaults:
  - family/admm
  - _self_
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: additive
  - override /transform@_global_.transform: dct

name: trpca
lam: theory  # λ; theory = 1/√(ℓ·max(n1, n2)·observed share), with ℓ = n3 for the DFT and 1 for the DCT
# lam=paper is 30/√n3 times that; lam=auto raises it until outliers begin to enter L
segments: 1  # runs of frames that share transform.p by their motion
tol: 1.0e-3  # on ‖X − L − S‖/‖X‖, with the change in L included
