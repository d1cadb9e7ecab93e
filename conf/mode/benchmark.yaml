# @package _global_
# Damage clean data, recover them, and score the result.
mode: benchmark
