"""What several geometric data terms share: algebraic fits, and matches between two views."""
