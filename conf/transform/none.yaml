# For solvers that use no transform along the tubes.
name: none
