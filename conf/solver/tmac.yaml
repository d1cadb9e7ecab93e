# Completion by parallel matrix factorisation (Xu, Hao, Yin and Su 2015).
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: tmac
rank: auto  # r, or [r1, r2, …] with one for each axis; auto raises them from 1 while held-out entries gain
decrease: false  # cut a given rank where its spectrum has a gap
tol: 1.0e-4  # on the relative misfit and on its relative change
max_iter: 500
