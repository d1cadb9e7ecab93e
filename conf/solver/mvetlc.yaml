# EPSTNN with total variation, for multi-view omics (MVET-LC).
defaults:
  - family/admm
  - _self_
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: impulse
  - override /transform@_global_.transform: dft

name: mvetlc
lam: theory  # λ₂; theory = 1/√(ℓ·max(n1, n2)·observed share), with ℓ = n3 for the DFT and 1 for the DCT
lam_tv: auto  # λ₁; auto = 0.06·λ₂ over the number of axes (our choice)
rank: auto  # N; auto = the singular values above 2% of the largest, in a rough TRPCA estimate
weight: adaptive  # wᵢ on the N leading values; adaptive = σ_{N+1}/σᵢ (our choice); 0 = PSTNN; 1 = TRPCA
tol: 1.0e-3  # on ‖X − L − S‖/‖X‖, with the change in L included
