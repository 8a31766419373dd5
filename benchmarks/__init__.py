"""The race against other libraries, and the asv suites, over one set of workloads."""
