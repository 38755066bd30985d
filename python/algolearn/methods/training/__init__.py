"""The one training loop, in `loop`, with its data, optimizers, scores and history."""
