"""The CLRS benchmark's geometry. Point i is at (xs[i], ys[i])."""
