"""Dense noise: measure it, and remove it together with gaps, outliers and stripes."""
