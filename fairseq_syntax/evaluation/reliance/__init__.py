"""What a trained model loses when its syntax is taken away."""
