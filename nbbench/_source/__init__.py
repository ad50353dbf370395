"""What the user's CUDA and Python say, read without compiling or running them."""
