# Nuclear norms of the gradients, for gaps or outliers (t-CTV; Wang et al. 2023).
defaults:
  - family/admm
  - _self_
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: dft

name: tctv
lam: theory  # λ; theory = 1/√(ℓ·max(n1, n2)·observed share), with ℓ = n3 for the DFT and 1 for the DCT
outliers: auto  # auto removes outliers only when nothing is missing; true does both at once
axes: auto  # Γ; auto = the ordered axes; without roles, all but tube axes of up to four entries
