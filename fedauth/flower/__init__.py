"""fedauth as an ordinary Flower app: the project that `fedauth new` writes, and its two apps."""
