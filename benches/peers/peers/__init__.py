"""The systems that the benchmark compares Trackyard with."""
