"""Text in, text out: the generator, its options, rejection sampling, calibration, and whole synthetic tables."""
