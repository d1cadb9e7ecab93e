# trpca-run experiment=su_figure_2_6
name: su_figure_2_6
title: ITCURC's phase transition (Su 2025, Figure 2.6)
source: The dissertation draws Gaussian tensors of 768 × 768 × 256, with 25 trials at each point.
departures:
  - The dissertation gives no step lengths for ITCURC, so those are ours.
common: data=synthetic data.rank=2,5,7 sampling=tccs noise=none
quick: data.shape=[96,96,8] sampling.delta=0.1,0.2,0.3,0.4,0.5 sampling.p=0.2,0.4,0.6,0.8,1 trials=2
paper: >-
  data.shape=[768,768,256] sampling.delta=0.05,0.1,0.15,0.2,0.25,0.3,0.35,0.4,0.45,0.5
  sampling.p=0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9,1 trials=25
methods:
  ITCURC: >-
    solver=itcurc solver.start=zero solver.rank=${data.rank}
    solver.stop=residual solver.tol=1e-5 solver.max_iter=100
  Our defaults: solver=itcurc
scores: [rse]
columns: sampling.p
success: 1.0e-3
