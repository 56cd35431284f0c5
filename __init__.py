"""Agent57 with BYOL-Explore, on PyTorch Lightning."""

import os

# MLflow reports usage from its import on, so this has to come before anything that loads it.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
