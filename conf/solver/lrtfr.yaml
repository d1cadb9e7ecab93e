# Completion by a low-rank tensor function representation (Luo, Zhao, Li, Ng and Meng 2024).
defaults:
  - family/neural
  - _self_
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: lrtfr
rank: auto  # r, or [r1, r2, r3]; auto = [n1/2, n2/2, n3], each at most 1024
width: auto  # of the networks; auto = n2, at most 1024
omega: 2.0  # ω, the sines' frequency
step: auto  # Adam's; auto = 0.15/width, at most 0.002; the authors' is 1e-4
weight_decay: auto  # auto = 0.01 × the norm of the scaled observations; the authors' is 3
max_iter: 3000
