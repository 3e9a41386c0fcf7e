"""A fit's coefficients as plain dicts."""

from abc import ABC, abstractmethod

from kinscore.models.contract import Term


class HasEstimates(ABC):
    @abstractmethod
    def _terms(self) -> list[Term]: ...

    @property
    def estimates(self) -> dict[str, float]:
        """By term, or ``term:class`` and ``term:relation`` where there are several. NaN marks a redundant term."""
        return self._by_term("estimate")

    @property
    def classical_std_errors(self) -> dict[str, float]:
        """From the information matrix, so right only if the model is. Keys are as in ``estimates``."""
        return self._by_term("classical_std_error")

    def _by_term(self, field: str) -> dict[str, float]:
        terms = self._terms()
        labels, relations = ({getattr(term, key) for term in terms} - {None} for key in ("label", "relation"))
        unlabelled = {term.name for term in terms if term.label is None}
        is_labelled = len(labels) > 1 or any(term.label is not None and term.name in unlabelled for term in terms)
        found = {}
        for term in terms:
            qualifiers = term.label if is_labelled else None, term.relation if len(relations) > 1 else None
            found[":".join(part for part in (term.name, *qualifiers) if part is not None)] = float(getattr(term, field))
        return found
