# trpca-run experiment=su_figure_2_7
name: su_figure_2_7
title: ITCURC's convergence (Su 2025, Figures 2.7 to 2.10)
source: The dissertation draws Gaussian tensors of 768 × 768 × 256, with 10 trials.
departures:
  - The dissertation gives no step lengths for ITCURC, so those are ours.
common: data=synthetic sampling=tccs sampling.delta=0.2,0.25,0.3,0.35 noise=none precision=double track_error=true
quick: data.shape=[256,256,16] trials=2
paper: data.shape=[768,768,256] trials=10
cases:
  r = 2, α = 0.15: data.rank=2 sampling.rate=0.15
  r = 5, α = 0.25: data.rank=5 sampling.rate=0.25
methods:
  ITCURC: solver=itcurc solver.start=zero solver.rank=${data.rank} solver.stop=residual solver.tol=1e-7
  Our defaults: solver=itcurc
scores: [rse, iterations, runtime_s]
columns: sampling.delta
pictured: {sampling.delta: 0.25}
