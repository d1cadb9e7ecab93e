# Bayesian CP factorisation (Zhao, Zhang and Cichocki 2015).
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: bcpf
rank: auto  # R, the components to start from; auto = the middle side, at most 40
tol: 3.0e-4  # on the relative change of the estimate
max_iter: 100
