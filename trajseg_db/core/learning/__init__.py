"""The parts of the `learned` method: window features, a classifier, decoding, validation and calibration."""
