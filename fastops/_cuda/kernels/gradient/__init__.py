"""The gradient of quantiles, which `Backend.share_gradient` defines."""
