# trpca-run experiment=su_table_3_1 scale=paper data.path=train_station/
name: su_table_3_1
title: Background subtraction (Su 2025, Table 3.1 and Figure 3.3)
source: >-
  The published figures are means of 10 trials on the Train Station video of PETS 2006 (173 × 216 × 500;
  changedetection.net), scored against its first frame.
departures:
  - The catalogue lacks the dissertation's video, so the data differ unless data.path gives it.
  - The baselines are this project's implementations.
common: mode=background data=video sampling=full noise=none
quick: data.max_shape=[160,200,200]
paper: trials=10
methods:
  RPCA: solver=pcp solver.lam=0.001 solver.tol=1e-3 solver.max_iter=50
  SPCP: solver=spcp solver.lam=0.001 solver.tol=1e-3 solver.max_iter=50
  LRMF: solver=lrmf solver.rank=1 solver.max_iter=5
  AccAltProj: solver=accaltproj solver.rank=1 solver.tol=1e-3 solver.max_iter=50
  IRCUR-R: solver=ircur solver.rank=1 solver.fraction=0.05 solver.tol=1e-3 solver.max_iter=50
  IRCUR-F: solver=ircur solver.rank=1 solver.fraction=0.05 solver.resample=false solver.tol=1e-3 solver.max_iter=50
  RCURC: >-
    solver=rcurc sampling=ccs sampling.delta=0.05 sampling.p=0.8 solver.rank=1 solver.stop=residual solver.tol=1e-3
    solver.max_iter=50
  RCURC, our defaults: solver=rcurc sampling=ccs
  RPCA, our defaults: solver=pcp
  Median: solver=median
scores: [background_psnr, foreground_f1, runtime_s]
published: su_table_3_1
slices: [79, 159, 239, 319, 399]  # the dissertation's frames 80 to 400, counted from 0
