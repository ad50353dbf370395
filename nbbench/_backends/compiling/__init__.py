"""What the backends' compilers share."""
