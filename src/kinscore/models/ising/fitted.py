"""A fitted Ising model: its predictions and its terms."""

from dataclasses import dataclass, replace

import numpy as np

from kinscore.data import Dataset
from kinscore.data.design import Design
from kinscore.data.encoding import Encoding
from kinscore.graph import Weights
from kinscore.graph.relation import positions
from kinscore.models.contract import Fitted, Influence, Term, other_relations
from kinscore.models.ising.couplings import TwoHops, couplings
from kinscore.models.ising.errors import Errors, std_errors
from kinscore.models.ising.field import Field
from kinscore.models.ising.imputation import Imputation
from kinscore.models.ising.learnt import Learnt
from kinscore.models.logit.interaction import SINGLE, Interaction, Matrix
from kinscore.models.logit.likelihood import Likelihood, Parts, contrasts, softmax, split
from kinscore.seeds import generator
from kinscore.stored import stored

# With more parameters than this, only the network effects get errors.
MAX_WITH_ERRORS = 200
# And they get none if they have more parameters than this, as each takes a solve and a chain of its own.
_MAX_EFFECTS_WITH_ERRORS = 50


@stored("ising")
@dataclass(frozen=True, eq=False)
class FittedIsing(Fitted):
    """:param effects: the term and the relation of each network effect.
    :param shares: the classes' shares, where no neighbour's label needs inferring: in a panel, or with confirmed
        cases alone. Votes are then centred on them, so that having no neighbours is like having average ones.
        A panel's are centred within each period too, or a trend that all share would pass for a network effect.
    :param parameters: θ in contrasts, flattened; the factor on a learner's margins; then the network effects.
    :param covariance: the inverse curvature, which treats the nodes as independent and imputed labels as known.
    :param unshrunk: where the ridge penalty matters, a row for each term as in ``Term``.
    :param symmetric: for each effect that is a matrix, whether it is symmetric; empty for single effects.
    :param learnt: own effects from a flexible learner. θ is then the intercept alone.
    :param gibbs_seed: of inference by Gibbs sampling; None for mean field.
    :param typical: the logits that average neighbours add, unless the votes are centred.
    """

    encoding: Encoding
    labels: tuple[str, ...]
    effects: tuple[tuple[str, str], ...]
    shares: np.ndarray | None
    penalty: float
    parameters: np.ndarray
    covariance: np.ndarray | None
    unshrunk: np.ndarray | None = None
    symmetric: tuple[bool, ...] = ()
    learnt: Learnt | None = None
    gibbs_seed: int | None = None
    typical: np.ndarray | None = None

    @property
    def _interaction(self) -> Interaction:
        return Matrix(len(self.labels), self.symmetric) if self.symmetric else SINGLE

    @property
    def _parts(self) -> Parts:
        return split(
            self.parameters, 1 if self.learnt else len(self.encoding.terms), len(self.labels), bool(self.learnt)
        )

    def _linear_part(self, design: Design) -> Design:
        return design.select(np.arange(design.width) == 0) if self.learnt else design

    def _own_logits(self, design: Design) -> np.ndarray:
        return self._parts.own_logits(self._linear_part(design), self.learnt.margins(design) if self.learnt else None)

    def _couplings(self, data: Dataset) -> list[Weights | TwoHops]:
        found = couplings(data, two_hops=True)
        if not found.keys() >= set(self.effects):
            raise other_relations((name for _, name in self.effects), data)
        return [found[effect] for effect in self.effects]

    def _field(self, data: Dataset, rows: np.ndarray) -> Field:
        """The labels to infer. There are none where votes are direct."""
        linked = [each for each in self._couplings(data) if self.shares is None and isinstance(each, Weights)]
        # Links lead to the labels at random, so the fewer bytes they take, the more of them the cache holds.
        labels = np.nan_to_num(data.target, nan=-1).astype(np.min_scalar_type(-len(self.labels)))
        return Field(linked, labels, len(self.labels), rows)

    def _direct_votes(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        votes = np.empty((len(self.effects), len(self.labels), len(rows)))
        if self.effects:
            centred = (data.task.as_columns(data.target) - self.shares) * data.labelled[:, None]
            for at, coupling in enumerate(self._couplings(data)):
                cast = coupling @ centred
                if data.timeline is not None and isinstance(coupling, Weights):
                    cast = data.timeline.centred(cast, coupling.relation.degrees > 0)
                votes[at] = cast.take(rows, axis=0).T
        return votes

    def imputation(self, data: Dataset) -> Imputation:
        """The fit's view of a dataset. Its likelihood counts the votes of known labels only."""
        rows, design = data.training_rows, data.features.design(self.encoding)
        field = self._field(data, rows)
        observed = np.ascontiguousarray(data.task.as_columns(data.target[rows]).T)
        votes = field.votes(field.labels) if self.shares is None else self._direct_votes(data, rows)
        margins, design = self.learnt.out_of_fold(data, design) if self.learnt else None, self._linear_part(design)
        likelihood = Likelihood(
            design.take(rows), observed, data.training_weight, votes, self.penalty, self._interaction
        )
        if margins is not None:
            likelihood = replace(likelihood, margins=np.ascontiguousarray(margins[rows].T))
        return Imputation(likelihood, field, design, margins)

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        data, logits = data.observed, self._own_logits(data.features.design(self.encoding))
        effects = self._interaction.effects(self._parts.effects)
        if self.shares is not None:
            votes = self._direct_votes(data, rows)
            pull = np.sum(effects @ votes, axis=0) if self.symmetric else np.tensordot(effects, votes, 1)
            return softmax(logits[rows].T + pull).T
        field = self._field(data, rows)
        if self.gibbs_seed is None:
            chances = field.mean_field(logits[field.unknown], effects)
        else:
            chances = field.gibbs(logits[field.unknown], effects, generator(self.gibbs_seed, "Gibbs inference"))
        return chances[positions(field.unknown, len(field.labels))[rows]]

    def predict_own(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        """With average neighbours. The intercept was fitted beside their votes, and alone it favours rare classes."""
        logits = self._own_logits(data.features.design(self.encoding).take(rows))
        return softmax((logits if self.typical is None else logits + self.typical).T).T

    def _to_terms(self, parameters: np.ndarray) -> np.ndarray:
        """Map parameters, a row each, to terms: log-odds for two classes, else effects that sum to zero."""
        classes, width, count = len(self.labels), len(self.encoding.terms), len(parameters) - len(self._parts.effects)
        effects = self._interaction.to_terms(parameters[count:])
        if self.learnt:
            return effects
        own = self.encoding.to_original(parameters[:count].reshape(width, -1)).reshape(width, classes - 1, -1)
        if classes > 2:
            own = np.einsum("kc,jcp->jkp", contrasts(classes), own)
        return np.vstack([own.reshape(-1, parameters.shape[1]), effects])

    def terms(self) -> list[Term]:
        estimates = self._to_terms(self.parameters[:, None])[:, 0]
        errors = (
            np.full(len(estimates), np.nan) if self.covariance is None else std_errors(self.covariance, self._to_terms)
        )
        labels = self.labels[1:] if len(self.labels) == 2 else self.labels
        keys: list[tuple[str, str | None, str | None]]
        keys = [] if self.learnt else [(name, label, None) for name in self.encoding.terms for label in labels]
        for name, relation in self.effects:
            names = self._interaction.names(f"predictive_{name}" if self.learnt else name, self.labels)
            keys += [(term, label, relation) for term, label in names]
        unshrunk = [None] * len(keys) if self.unshrunk is None else list(map(tuple, self.unshrunk))
        return [
            Term(name, estimate, error, label, relation, free)
            for (name, label, relation), estimate, error, free in zip(keys, estimates, errors, unshrunk, strict=True)
        ]

    def errors(self, imputation: Imputation) -> Errors:
        return Errors(imputation, self.parameters, self.covariance, self._to_terms)

    def influence(self, data: Dataset, seed: int) -> Influence | None:
        if self.covariance is None and not 0 < len(self._parts.effects) <= _MAX_EFFECTS_WITH_ERRORS:
            return None
        return self.errors(self.imputation(data.observed)).influence(seed)
