# t-CUR from completely observed rows and columns.
defaults:
  - override /sampling@_global_.sampling: tcur
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: dft

name: tcur
rank: auto  # tubal rank of U; auto = the best on held-out rows
ridge: auto  # λ in U⁺, in median singular values; auto = the best on held-out rows, if it beats every rank; 0 = none
