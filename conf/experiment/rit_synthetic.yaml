# trpca-run experiment=rit_synthetic
name: rit_synthetic
title: TRPCA under the first p rows of the DCT, on a uniform tensor (right-invertible paper, Tables 1 and 2, Figures 1 and 2)
source: The paper draws a uniform 100 × 100 × 200 tensor, and scores against the noisy one where we use the clean one.
common: data=uniform sampling=full noise=additive noise.fraction=0.01 transform=dct transform.p=20,40,60,100,200
paper: trials=5
methods:
  TRPCA: solver=trpca solver.lam=paper
  TRPCA, our defaults: solver=trpca
scores: [energy_ratio, psnr_ceiling, psnr, rse, runtime_s]
columns: transform.p
