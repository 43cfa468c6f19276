"""The model of noise: how far sound values stray from what is expected of them."""
