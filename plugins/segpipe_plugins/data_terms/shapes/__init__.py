"""What the geometric data terms share: `shape` is their base class, over `noise` and `cloud`."""
