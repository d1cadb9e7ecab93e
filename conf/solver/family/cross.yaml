# @package solver
# The keys that the iterations on a cross share.
rank: auto  # r; auto = the best on held-out rows
start: auto  # zero, as published; interpolated strips; auto = the better on held-out rows
ridge: auto  # λ in U⁺, in median singular values; auto = the best on held-out rows, if it beats every rank; 0 = none
tol: 1.0e-4  # on ‖residual‖/‖observations‖, the square root of the dissertation's eₖ
max_iter: 500
stop: holdout  # holdout: where the error on held-out rows is lowest; residual: at tol, as published
step: auto  # η, or [η_C, η_R, η_U]; auto = 1.5, and up to 1/rate while the residual falls fast
