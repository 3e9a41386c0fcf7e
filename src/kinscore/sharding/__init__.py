"""Cutting a graph that is too large for one worker into datasets that are not.

Only arrays with an entry for each node are held whole. Links and features pass through in batches, and wait on disk.
"""
