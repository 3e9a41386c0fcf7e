"""Own features plus a network effect, for two classes or more.

P(y_i = k | the rest) = softmax_k(x_iᵀθ_k + β Σ_j J_ij [y_j = k]), with J = D^-½ A D^-½. A directed graph
has one β for the nodes that i depends on and one for the nodes that depend on i.
"""

from kinscore.models.ising.model import Ising, Logistic

__all__ = ["Ising", "Logistic"]
