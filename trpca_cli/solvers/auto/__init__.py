"""`solver=auto`: diagnose the data, list the candidate models, and blend them."""
