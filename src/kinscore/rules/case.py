"""A tree as one CASE expression."""

from collections.abc import Callable, Mapping

from kinscore.models.trees import Tree
from kinscore.rules.conditions import Condition, leaves_below, sides


def case_expression(tree: Tree, values: Mapping[int, str], spell: Callable[[Condition], str]) -> str:
    """Return the expression that gives each leaf's value.

    A split's smaller side is nested, and its larger side carries on in the same CASE. So the nesting is at most
    log₂ of the number of leaves however deep the tree is, which keeps within every parser's limit.
    """
    counts = leaves_below(tree)

    def expression(node: int, indent: str) -> str:
        lines = []
        while tree.asks[node] >= 0:
            smaller = int(counts[tree.children[node]].argmin())
            nested = expression(int(tree.children[node, smaller]), f"{indent}  ")
            lines.append(f"{indent}  WHEN {spell(sides(tree, node)[smaller])} THEN {nested}")
            node = int(tree.children[node, 1 - smaller])
        return "\n".join(["CASE", *lines, f"{indent}  ELSE {values[node]}", f"{indent}END"]) if lines else values[node]

    return expression(0, "")
