"""The models of the links themselves, by the name that a job gives them."""

from kinscore.models.links.auto import AutoLinks
from kinscore.models.links.blocks import BlockModel
from kinscore.models.links.constant import ConstantLinks
from kinscore.models.links.contract import Layout, LinkFit, LinkModel, LinkRule
from kinscore.models.links.ergm import Ergm
from kinscore.models.links.latent import LatentSpace

__all__ = ["LINK_MODELS", "Layout", "LinkFit", "LinkModel", "LinkRule"]

LINK_MODELS: dict[str, type[LinkModel]] = {
    "auto": AutoLinks,
    "constant": ConstantLinks,
    "latent_space": LatentSpace,
    "ergm": Ergm,
    "block_model": BlockModel,
}
