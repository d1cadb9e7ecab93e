# Completion by hierarchical low-rank tensor factorisation (Luo, Zhao, Meng and Jiang 2022).
defaults:
  - family/neural
  - _self_
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: hlrtf
rank: auto  # r; auto = n2/5
slices: auto  # m; auto = n3, or 10·n3 for up to four colours
gamma: 1.0e-9  # γ, the weight of the factors' total variation
step: 3.0e-3  # Adam's
weight_decay: 1.0e-7
max_iter: 4000
