"""What a trial is for. Each folder here is one task, and `conf/mode/` has its defaults under the same name."""
