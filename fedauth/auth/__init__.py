"""What runs on a phone: features, the encoder, local training and the owner's profile."""
