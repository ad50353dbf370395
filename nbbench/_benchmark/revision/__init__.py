"""What makes a revision, and what the journal has of this one and the one before."""
