# trpca-run experiment=su_figure_2_5 scale=paper data.path=building.jpg
name: su_figure_2_5
title: Solvers made for Bernoulli samples, on t-CCS samples (Su 2025, Figure 2.5)
source: The dissertation uses a photograph of a building (2579 × 3887 × 3; pxhere.com/en/photo/57707).
departures:
  - The catalogue lacks the dissertation's photograph, so the data differ unless data.path gives it.
  - The dissertation gives no step lengths or tolerance for ITCURC, so those are ours.
  - The baselines are this project's implementations, with its defaults.
common: data=image sampling=tccs sampling.rate=0.2 sampling.delta=0.13 noise=none
quick: data.max_shape=[384,384,3]
quick_instead: solver.rank=5
methods:
  BCPF: solver=bcpf
  TMac: solver=tmac
  TNN: solver=tnn
  F-TNN: solver=ftnn
  ITCURC: solver=itcurc solver.start=zero solver.rank=35 solver.stop=residual solver.tol=1e-3 solver.max_iter=100
  ITCURC, our defaults: solver=itcurc
  auto: solver=auto
scores: [psnr, ssim, runtime_s]
