"""Blocks of columns, their products with a sparse matrix, and solvers built on those."""
