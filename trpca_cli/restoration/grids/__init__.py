"""Complete pictures, scans, videos, surveys and cubes: the candidate models, and the choice among them."""
