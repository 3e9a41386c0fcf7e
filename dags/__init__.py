"""The examples that ``kinscore demo`` runs. To start your own, copy one along with its job file."""
