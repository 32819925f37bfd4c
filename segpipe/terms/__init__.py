"""Data terms at work: several as one, and how any is fitted and evaluated in bulk."""
