"""Own features plus a network effect, for two classes or more.

P(y_i = k | the rest) = softmax_k(f(x_i)_k + Σ_j J_ij B[k, y_j]), with J = D^-½ A D^-½. B is β times the identity, or a
free matrix. A directed graph has one B for the nodes that i depends on and one for the nodes that depend on i.
"""

from kinscore.models.ising.model import Ising, Logistic

__all__ = ["Ising", "Logistic"]
