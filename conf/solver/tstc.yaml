# Two-step completion: each strip by another solver, then t-CUR (Su 2025, Algorithm 2.7).
defaults:
  - override /sampling@_global_.sampling: tccs
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: dft

name: tstc
rank: auto  # tubal rank of U; auto = the best on held-out rows
ridge: auto  # λ in U⁺, in median singular values; auto = the best on held-out rows, if it beats every rank; 0 = none
inner: tnn  # any solver that accepts scattered gaps
inner_options: null  # its keys, as {rank:3}
tol: null  # the inner solver's; null keeps its default
max_iter: null
