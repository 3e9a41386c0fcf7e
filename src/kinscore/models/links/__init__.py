"""The models of the links themselves, by the name that a job gives them."""

from kinscore.models.links.contract import Layout, LinkFit, LinkModel, LinkRule
from kinscore.models.on_demand import OnDemand

__all__ = ["LINK_MODELS", "Layout", "LinkFit", "LinkModel", "LinkRule"]

LINK_MODELS: OnDemand[type[LinkModel]] = OnDemand(
    auto="links.auto:AutoLinks",
    constant="links.constant:ConstantLinks",
    latent_space="links.latent:LatentSpace",
    ergm="links.ergm:Ergm",
    block_model="links.blocks:BlockModel",
)
