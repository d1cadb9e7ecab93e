# Whole tubes are lost, like dead pixels or dead traces.
name: tubes
rate: 0.7  # the observed share
