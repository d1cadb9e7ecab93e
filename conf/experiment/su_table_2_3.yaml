# trpca-run experiment=su_table_2_3 scale=paper
name: su_table_2_3
title: MRI completion (Su 2025, Table 2.3)
source: >-
  The published figures are means of 30 trials on a heart scan of the Medical Segmentation Decathlon
  (320 × 320 × 110; medicaldecathlon.com).
departures:
  - The dissertation gives no step lengths or tolerance for ITCURC, so those are ours.
  - The baselines are this project's implementations, with its defaults.
  - The dissertation does not name its scan; la_030 has the size that it gives.
common: data=mri sampling=tccs sampling.rate=0.1,0.15,0.2,0.25,0.3 noise=none
quick: data.max_shape=[160,160,12]
quick_instead: solver.rank=5
paper: data.sample=decathlon_heart trials=30
methods:
  ITCURC-23: >-
    solver=itcurc sampling.delta=0.23 solver.start=zero solver.rank=35
    solver.stop=residual solver.tol=1e-3 solver.max_iter=100
  ITCURC-25: >-
    solver=itcurc sampling.delta=0.25 solver.start=zero solver.rank=35
    solver.stop=residual solver.tol=1e-3 solver.max_iter=100
  ITCURC-27: >-
    solver=itcurc sampling.delta=0.27 solver.start=zero solver.rank=35
    solver.stop=residual solver.tol=1e-3 solver.max_iter=100
  BCPF: solver=bcpf sampling=bernoulli
  TMac: solver=tmac sampling=bernoulli
  TNN: solver=tnn sampling=bernoulli
  F-TNN: solver=ftnn sampling=bernoulli
  ITCURC, our defaults: solver=itcurc sampling.delta=0.27
  auto: solver=auto sampling.delta=0.27
scores: [psnr, ssim, runtime_s]
columns: sampling.rate
published: su_table_2_3
pictured: {sampling.rate: 0.3}
slices: [50, 65, 85, 105]  # the dissertation's 51, 66, 86 and 106, counted from 0
zoom: 1.3
