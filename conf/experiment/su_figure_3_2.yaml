# trpca-run experiment=su_figure_3_2
name: su_figure_3_2
title: RCURC's convergence (Su 2025, Figure 3.2)
source: The dissertation draws Gaussian matrices of 3000 × 3000, with 10 trials.
departures:
  - RCURC's threshold starts at 8 median magnitudes, and stops decaying at 8 median residuals.
common: >-
  data=synthetic sampling=ccs sampling.delta=0.3 sampling.p=0.25 noise=scaled noise.fraction=0.2 track_error=true
quick: data.shape=[1800,1800,1]
paper: data.shape=[3000,3000,1] trials=10
cases:
  Ranks, at c = 10: data.rank=5,10,15 noise.c=10
  Outlier sizes, at rank 5: data.rank=5 noise.c=10,50,200
methods:
  # Each step is 1 over the rate at which its block is seen.
  RCURC: >-
    solver=rcurc solver.rank=${data.rank} solver.step=[4,4,2.29] solver.stop=residual solver.tol=1e-6
    solver.max_iter=100 precision=double
  Our defaults: solver=rcurc
scores: [rse, iterations, runtime_s]
pictured: {data.rank: 15}
