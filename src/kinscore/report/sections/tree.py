"""A model that is one tree: its drawing, its rules and its SQL."""

from kinscore.report.blocks import Section, Table
from kinscore.report.facts import Facts


def section(facts: Facts) -> Section | None:
    if not (tree := facts.aggregate("tree")):
        return None
    leaves, listed = tree["leaves"], len(tree["rules"])
    text = [
        f"The tree has {leaves:,} leaves. Read it from the left, and scroll if it is wide. A box holds the "
        "training rows that meet its condition and all those before it, and says what they would be predicted as."
        if leaves > 1
        else "The tree found no split worth making, so it predicts the same for every row."
    ]
    if tree["shaded_by"] and leaves > 1:
        text[0] += f" The stronger its colour, the higher the {tree['shaded_by']}."
    if tree["figures"]:
        text[0] += f" Its {', '.join(tree['figures'])} is the autocorrelation among its own rows, where it is defined."
    if tree["made"]:
        text.append(
            f"kinscore makes {', '.join(tree['made'])}. To run the SQL, join the nodes to the model's inputs(data)."
        )
    text.append("kinscore models rules prints every rule, and kinscore models sql the SQL for each database.")
    title = "The rules" if listed == leaves else f"The rules of the {listed} largest leaves"
    return Section(
        "How does the tree decide?",
        text,
        tree=tree["drawing"],
        details=[Table(title, tree["columns"], tree["rules"], 2 + ("likeliest" in tree["columns"]) * 2)],
        listings={f"The {tree['gives']} in DuckDB's SQL": tree["sql"]} if "sql" in tree else {},
        warnings=[tree["no_sql"]] if "no_sql" in tree else [],
    )
