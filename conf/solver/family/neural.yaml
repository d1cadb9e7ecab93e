# @package solver
# The keys that the neural factorisations share. They need the extra `torch`.
stop: holdout  # holdout: train until held-out entries stop gaining, then on all with a falling step; residual: at tol or max_iter
device: cpu  # as PyTorch names it, such as cuda or mps; only cpu was tested
tol: 3.0e-3  # on the misfit, over the norm of the observations
