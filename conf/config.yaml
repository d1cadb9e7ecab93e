defaults:
  - _self_
  - sampling: bernoulli
  - noise: none
  - transform: none
  - solver: auto  # brings the sampling, noise and transform of its paper
  - data: image
  - mode: benchmark
  - experiment: null
  - override hydra/help: trpca
  - override hydra/hydra_logging: disabled
  - override hydra/job_logging: disabled

seed: 0  # the seed of the simulated damage and the solvers' random choices
trials: 1  # repetitions, each with other damage
output_dir: null  # null makes a new folder under outputs/; an existing one is resumed
precision: single  # the solvers' floating-point precision, single or double
threads: null  # threads for each worker; null shares out the cores that this process may use
jobs: null  # workers under a launcher; null is one for each core, or up to 32 under Slurm
memory: null  # a budget such as 2GB; null is what is available. A larger restore runs in tiles
scheduler: null  # the address of a Dask scheduler for a restore in tiles; null is this machine
save_arrays: null  # whether to save the result as .npy; null does so for a single run, unless it is in tiles
track_error: false  # record the true error of every iterate, with the clock stopped
scale: quick  # for experiments: quick or paper
scores: null  # the scores that tables and plots show, as [psnr,sam]; null follows the experiment or the axes' roles
select: null  # validation or oracle: show each method's best among the swept keys of solver and transform
search_budget: null  # how many fits a search of a range may spend on each case and trial
input_dir: null  # a folder that holds the input files, wherever their paths say that they are
export: null  # a folder: solve nothing, and write each set of observations there, for solver=imported
dry_run: false  # true prints the runs, the downloads, the memory and the time that it would take, and writes nothing

# The keys that all data share.
data:
  roles: null  # for each axis: space, time, band, colour, item or variable; null asks the choice of data and the file
  crop: null  # a part; [64,:,10:20] keeps the first 64 rows, all columns and slices 10 to 19
  max_shape: null  # a central part of at most [n1, n2, n3]
  axes: [0, 1, 2]  # the order in which the solver sees the axes; further ones follow

# The keys that solvers share. A solver that has no use for one ignores it.
solver:
  rank: null
  lam: null
  tol: null
  max_iter: null
  time_limit: null  # seconds

hydra:
  output_subdir: null
  job:
    name: trpca-run
    chdir: false
  sweep:
    subdir: .
