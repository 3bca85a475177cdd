"""What running a statement may read and change."""
