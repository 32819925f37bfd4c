"""What `blob` learns from an image, in order: `polarity`, `survey`, `background`, `foreground`."""
