"""What the user says of an image, as costs for labels at sites."""
