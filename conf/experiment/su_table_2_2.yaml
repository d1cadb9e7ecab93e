# trpca-run experiment=su_table_2_2 scale=paper data.path=building.jpg
name: su_table_2_2
title: Colour image completion (Su 2025, Table 2.2)
source: >-
  The published figures are means of 30 trials on two photographs, Building (2579 × 3887 × 3;
  pxhere.com/en/photo/57707) and Window (3009 × 4513 × 3; pxhere.com/en/photo/1421981).
departures:
  - The catalogue lacks the dissertation's photographs, so the data differ unless data.path gives them.
  - The dissertation gives no step lengths or tolerance for ITCURC, so those are ours.
  - The baselines are this project's implementations, with its defaults.
common: data=image sampling=tccs sampling.rate=0.12,0.16,0.2 noise=none
quick: data.max_shape=[352,352,3]
quick_instead: solver.rank=5
paper: trials=30
methods:
  ITCURC-11: >-
    solver=itcurc sampling.delta=0.11 solver.start=zero solver.rank=35
    solver.stop=residual solver.tol=1e-3 solver.max_iter=100
  ITCURC-12: >-
    solver=itcurc sampling.delta=0.12 solver.start=zero solver.rank=35
    solver.stop=residual solver.tol=1e-3 solver.max_iter=100
  ITCURC-13: >-
    solver=itcurc sampling.delta=0.13 solver.start=zero solver.rank=35
    solver.stop=residual solver.tol=1e-3 solver.max_iter=100
  BCPF: solver=bcpf sampling=bernoulli
  TMac: solver=tmac sampling=bernoulli
  TNN: solver=tnn sampling=bernoulli
  F-TNN: solver=ftnn sampling=bernoulli
  ITCURC, our defaults: solver=itcurc sampling.delta=0.13
  auto: solver=auto sampling.delta=0.13
scores: [psnr, ssim, runtime_s]
columns: sampling.rate
published: su_table_2_2
pictured: {sampling.rate: 0.2}
zoom: 2.5
