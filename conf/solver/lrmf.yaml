# Low-rank matrix factorisation under a smoothed ℓ1 loss (Liu and Li 2021).
defaults:
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: impulse
  - override /transform@_global_.transform: none

name: lrmf
rank: auto  # r; auto = the last clear gap in the spectrum of PCP on a sample
tol: 2.0e-5  # on the relative change of the estimate
max_iter: 500
