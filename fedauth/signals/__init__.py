"""Arrays in, arrays out: de-noising, resampling, windows and VMD."""
