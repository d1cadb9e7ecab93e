# Robust PCA by the sum of the unfoldings' nuclear norms (HoRPCA).
defaults:
  - family/admm
  - _self_
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: impulse
  - override /transform@_global_.transform: none

name: snn
lam: 1.0  # weight of ‖S‖₁
alpha: auto  # [α₁, α₂, …], one for each axis; auto = √(the unfolding's longer side), shared among modes of at least 8 rows
