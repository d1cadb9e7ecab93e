# trpca-run experiment=rit_video scale=paper
name: rit_video
title: TRPCA under the first p rows of the DCT, on a video (right-invertible paper, Tables 3 and 4, Figures 3 to 6)
source: >-
  The paper uses Test001 of the UCSD Anomaly Dataset, Ped1 (158 × 238 × 200; svcl.ucsd.edu/projects/anomaly),
  and scores against the noisy video where we use the clean one.
common: data=video sampling=full noise=additive noise.fraction=0.01 transform=dct transform.p=20,40,60,100,200
quick: data.max_shape=[120,160,200]
paper: data.sample=ucsd_test001 trials=5
methods:
  TRPCA: solver=trpca solver.lam=paper
  TRPCA, our defaults: solver=trpca
  auto: solver=auto
scores: [energy_ratio, psnr_ceiling, psnr, rse, runtime_s]
columns: transform.p
slices: [39, 69, 119]  # the paper's frames 40, 70 and 120, counted from 0
