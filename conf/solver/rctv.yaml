# Mixed noise in a cube, by total variation on its few coefficient images (Peng et al. 2022).
defaults:
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: mixed
  - override /transform@_global_.transform: none

name: rctv
rank: auto  # the number of coefficient images; auto is chosen on held-out entries
tau: 0.8  # the weight of the total variation
lam: 1.0  # the weight of the outliers
beta: auto  # the weight of the dense noise, per unit of the data; auto follows its estimated level
rho: auto  # the penalty's growth per iteration; auto is the authors' 1.5, and less with gaps
tol: 1.0e-4  # on the relative residual
max_iter: 300
