"""What Airflow discovers about kinscore through entry points."""
