"""Graph-aware batch scoring for Apache Airflow."""
