# trpca-run experiment=leaderboard
# trpca-run experiment=leaderboard data.path=yours.npy
name: leaderboard
title: Every applicable solver on the same observations
common: data=mri,video,image,hyperspectral,seismic
quick: data.max_shape=[64,64,20]
paper: data.max_shape=[160,160,60] trials=3
# Each case has the solvers that are made for its damage.
cases:
  Bernoulli 20%: >-
    sampling=bernoulli sampling.rate=0.2 noise=none
    solver=auto,patches,gp,lowrank,tctv,tnn,ftnn,tmac,bcpf,halrtc,lrtc,fctn,trlrf,scaledgd,lcr,hlrtf,lrtfr
  t-CCS 20%: >-
    sampling=tccs sampling.rate=0.2 noise=none
    solver=auto,patches,gp,lowrank,tctv,tnn,ftnn,tmac,bcpf,itcurc,tstc
  Impulse 10%: >-
    sampling=full noise=impulse
    solver=auto,patches,gp,tctv,trpca,mvetlc,epstnn,pstnn,irtpca,ortpca,snn,pcp,spcp,lrmf,accaltproj,ircur,scaledgd,median
  Both: >-
    sampling=bernoulli sampling.rate=0.7 noise=impulse solver.outliers=true
    solver=auto,patches,gp,tctv,trpca,mvetlc,epstnn,pstnn,irtpca,ortpca,snn,pcp,spcp,lrmf,scaledgd,median
  Gaussian 5%: sampling=full noise=gaussian solver=auto,groups,rctv,tctv,trpca,mvetlc,epstnn,spcp
  Mixed: sampling=full noise=mixed solver=auto,groups,rctv,tctv,trpca,mvetlc,epstnn,spcp
scores: [psnr, runtime_s]
columns: data
pictured: {data: mri}
