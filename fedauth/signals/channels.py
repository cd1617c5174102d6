"""The layout of a motion signal: (samples, 9), in SI units with Android's axes and signs."""

RATE = 50  # Hz
STANDARD_GRAVITY = 9.80665  # m/s²

ACCELERATION = slice(0, 3)  # m/s², without gravity
ROTATION = slice(3, 6)  # rad/s
GRAVITY = slice(6, 9)  # m/s², pointing up
CHANNELS = 9
