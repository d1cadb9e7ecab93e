# trpca-run experiment=su_table_2_4 scale=paper data.path=f3.sgy
name: su_table_2_4
title: Seismic completion (Su 2025, Table 2.4)
source: >-
  The published figures are means of 30 trials on a part of the F3 survey (51 × 191 × 146;
  terranubis.com/datainfo/F3-Demo-2020).
departures:
  - The catalogue lacks the dissertation's part of F3, so the data differ unless data.path gives it.
  - ITCURC-15 has δ = 0.152, since 0.15 cannot reach a rate of 28%.
  - The dissertation gives no step lengths or tolerance for ITCURC, so those are ours.
  - The baselines are this project's implementations, with its defaults.
# The dissertation's cube has time first.
common: data=seismic data.axes=[2,0,1] sampling=tccs sampling.rate=0.12,0.16,0.2,0.24,0.28 noise=none
quick: data.max_shape=[64,48,48]
paper: trials=30
methods:
  # δ = 0.15 holds only 27.75% of the entries. 0.152 reaches 28%, and draws as many rows and columns of that cube.
  ITCURC-15: >-
    solver=itcurc sampling.delta=0.152 solver.start=zero solver.rank=3
    solver.stop=residual solver.tol=1e-3 solver.max_iter=100
  ITCURC-16: >-
    solver=itcurc sampling.delta=0.16 solver.start=zero solver.rank=3
    solver.stop=residual solver.tol=1e-3 solver.max_iter=100
  ITCURC-17: >-
    solver=itcurc sampling.delta=0.17 solver.start=zero solver.rank=3
    solver.stop=residual solver.tol=1e-3 solver.max_iter=100
  BCPF: solver=bcpf sampling=bernoulli
  TMac: solver=tmac sampling=bernoulli
  TNN: solver=tnn sampling=bernoulli
  F-TNN: solver=ftnn sampling=bernoulli
  ITCURC, our defaults: solver=itcurc sampling.delta=0.17
  auto: solver=auto sampling.delta=0.17
scores: [psnr, ssim, runtime_s]
columns: sampling.rate
published: su_table_2_4
pictured: {sampling.rate: 0.28}
slices: [14, 24, 34]  # the dissertation's 15, 25 and 35, counted from 0
zoom: 1.2
