"""``kinscore demo``: an example DAG, run by a private Airflow on generated data."""

from kinscore.demo.walkthrough import run_demo

__all__ = ["run_demo"]
