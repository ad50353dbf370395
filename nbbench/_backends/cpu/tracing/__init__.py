"""Watch a launch's memory accesses in the emulator, for races, overruns and wasted traffic."""
