"""All that runs in the worker process: setting a state up, checking its variants, and timing them."""
