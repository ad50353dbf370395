"""What `explain`, `ptx` and `sass` gather about one state."""
