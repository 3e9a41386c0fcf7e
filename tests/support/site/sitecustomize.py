"""Run by the tests' process and, being on their path, by every Python that they start."""

import atexit
import gc

# Airflow and the numerical libraries are so many objects that the default collections, and the last one, take seconds.
gc.set_threshold(50_000)
atexit.register(gc.freeze)
