app_name: trpca-run
header: ""
footer: ""
template: |
  trpca-run: tensor robust PCA and tensor completion

  Usage: trpca-run [-m] [--config-dir FOLDER] [group=choice ...] [key=value ...]

  == Examples ==
  trpca-run                                                     a demo that ends in seconds
  trpca-run mode=restore data=file data.path=survey.sgy         repair your own file
  trpca-run solver=itcurc data=mri                              damage, recover and score
  trpca-run -m solver=tnn,tctv sampling.rate=0.1,0.3            a sweep; commas separate values
  trpca-run -m solver=tmac solver.rank=2,4,8 select=validation  tune a method
  trpca-run experiment=su_table_2_3                             a paper's table
  trpca-report outputs/FOLDER                                   rebuild, filter or merge reports

  == Main keys (key=value) ==
  mode=restore           repair the data as they are; by default they are damaged, recovered and scored
  data.path=FILE         your file, folder or pattern, such as 'photos/*.png'
  data.sample=peppers    a public data set by name, fetched once
  data.mask=FILE         where the gaps are, if NaN does not mark them; or data.fill=VALUE
  data.crop=[64,:,:]     a part; this keeps the first 64 rows
  sampling.rate=0.3      the share of the entries that a benchmark observes
  noise.fraction=0.1     the share of the entries that its noise hits
  solver.rank=5          with solver.lam, .tol, .max_iter and .time_limit, the keys that solvers share
  trials=5 seed=0        repeat with other masks and noise
  select=validation      keep each method's best swept settings, by held-out entries; oracle asks the truth
  search_budget=20       the fits in which to search a range, such as 'solver.lam=tag(log,interval(0.01,1))'
  output_dir=FOLDER      where the results go, by default under outputs/; an existing folder is resumed
  memory=2GB threads=4   what it may use; a larger restore runs in tiles
  hydra/launcher=joblib  spread a sweep over the cores
  dry_run=true           print the runs, downloads, memory and time, and write nothing

  == Choices (group=choice) ==
  $APP_CONFIG_GROUPS

  A choice explains its own keys, as in `trpca-run solver=itcurc --help` or `trpca-run experiment=su_table_2_3 --help`.
  `trpca-run --cfg job` prints every key.
