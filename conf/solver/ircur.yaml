# Iterated robust CUR of a matrix (Cai, Hamm, Huang, Li and Wang 2021).
defaults:
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: impulse
  - override /transform@_global_.transform: none

name: ircur
rank: auto  # r; auto = the last clear gap in the spectrum of PCP on a sample
tol: 1.0e-5  # on the residual in the sampled rows and columns
max_iter: 200
gamma: 0.7  # γ, the threshold's decay
resample: true  # true = IRCUR-R; false = IRCUR-F
oversampling: 4.0  # c: ⌈c·r·ln n⌉ of n rows or columns are drawn
fraction: null  # draw this share of them instead
