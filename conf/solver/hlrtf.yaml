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
gamma: auto  # γ, the weight of the factors' total variation; auto = 0.002 over the entries; the authors' is 1e-9
step: 1.0e-2  # Adam's; the authors' is 3e-3
weight_decay: auto  # auto = 0.2 over the entries; the authors' is 1e-7
max_iter: 4000
