# trpca-run experiment=rctv_demo scale=paper
name: rctv_demo
title: Mixed noise in a hyperspectral cube (RCTV, Peng et al. 2022)
source: >-
  The published figure is one draw of the authors' demo, on their simulated Indian Pines (145 × 145 × 224), which comes
  with their code.
common: >-
  data=hyperspectral data.unit_bands=true sampling=full
  noise=mixed noise.sigma=0.0375 noise.fraction=0.075 noise.striped_bands=0 noise.dead_bands=0
paper: data.sample=simu_indian trials=5
methods:
  RCTV: solver=rctv solver.rank=13 solver.beta=50 solver.lam=1 solver.tau=0.8 solver.tol=1e-5
  RCTV, our defaults: solver=rctv
scores: [mpsnr, ssim, sam, ergas, runtime_s]
published: rctv_demo
