"""Simultaneous autoregression on a graph, by maximum marginal likelihood.

Lag: y = ρWy + Xβ + ε. Error: y = Xβ + u with u = ρWu + ε. W is row-standardised.

Notation throughout: B = I − ρW; v is the autoregressive vector, y or u; L are the m labelled nodes
and U the rest; M projects off the columns B_U; G = WB⁻¹; Z is X (lag) or BX (error). The
log-likelihood of the labels is log|B| − ½ log|B_UᵀB_U| − (m/2) log σ² − ‖M(By − Zβ)‖² / 2σ².
"""

from kinscore.models.autoregression.likelihood import Likelihood
from kinscore.models.autoregression.model import Error, Lag

__all__ = ["Error", "Lag", "Likelihood"]
