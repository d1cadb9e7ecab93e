# @package solver
# The keys that the ADMM solvers share.
tol: 3.0e-4  # on ‖X − L − S‖/‖X‖, with the change in L included
max_iter: 500
mu: auto  # first penalty μ per unit of the data; auto = 1.25/σ₁ (Lin, Chen and Ma)
rho: auto  # growth of μ; a number gives the published loop, without over-relaxation
