"""`--eval-mlflow`: `runs` logs an MLflow run for each arm, and `traces` a trace for each of its cases."""
