"""`make soak`: the modules under random faults, judged by an observer that shares no code with them."""
