# Accelerated alternating projections for a matrix (Cai, Cai and Wei 2019).
defaults:
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: impulse
  - override /transform@_global_.transform: none

name: accaltproj
rank: auto  # r; auto = the last clear gap in the spectrum of PCP on a sample
tol: 1.0e-5  # on ‖X − L − S‖/‖X‖
max_iter: 100
gamma: 0.7  # γ, the threshold's decay
