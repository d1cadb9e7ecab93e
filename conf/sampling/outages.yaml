# The gaps that papers on traffic give sensor × day × time of day (Chen, Yang and Sun 2020).
name: outages
rate: 0.7  # the observed share
pattern: days  # random loses single readings, days a sensor's whole day, blackouts a window of every sensor
window: 6  # the readings that a blackout lasts
numpy_seed: null  # draws with NumPy's RandomState, whatever the seed and trial; 1000 gives transdim's masks
