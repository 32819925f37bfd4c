"""What `tangent` and `disparity` work with: local fits to points, and a first look at two views."""
