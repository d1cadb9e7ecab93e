# trpca-run experiment=lrtc_hangzhou scale=paper
name: lrtc_hangzhou
title: Imputing metro passenger counts (LRTC-TNN, Chen, Yang and Sun 2020)
source: >-
  The published figures are those that the transdim notebook prints for the Hangzhou metro (80 × 25 × 108;
  github.com/xinychen/transdim), whose masks these are.
common: data=traffic noise=none sampling=outages sampling.numpy_seed=1000
paper: data.sample=hangzhou
cases:
  Random 30%: sampling.pattern=random sampling.rate=0.7
  Random 70%: sampling.pattern=random sampling.rate=0.3
  Days 30%: sampling.pattern=days sampling.rate=0.7
  Days 70%: sampling.pattern=days sampling.rate=0.3
  Blackouts 30%: sampling.pattern=blackouts sampling.rate=0.7
methods:
  LRTC-TNN: solver=lrtc solver.theta=0.1 solver.mu=1e-5 solver.max_iter=100
  LRTC-TNN, our defaults: solver=lrtc
  HaLRTC: solver=halrtc
  auto: solver=auto
scores: [gap_mape, gap_rmse, runtime_s]
columns: case
published: lrtc_hangzhou
pictured: {case: Days 30%}
