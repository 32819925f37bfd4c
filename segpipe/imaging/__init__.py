"""From an array of pixels to sites: what it means, its features, and its working size."""
