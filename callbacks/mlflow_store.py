"""Opening an MLflow store, safely beside other runs that open it at the same moment."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

if TYPE_CHECKING:
    from mlflow import MlflowClient

SQLITE = "sqlite:///"


def open_experiment(uri: str, name: str) -> tuple["MlflowClient", str]:
    """A client and the experiment's id, creating the database and the experiment if need be."""
    # By default one call to a lost server blocks for four minutes. The caller tries again instead.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "10")
    os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # it would print the URI's password
    from mlflow import MlflowClient  # takes seconds, so it is left to the tracking thread

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    if not uri.startswith(SQLITE):
        client = MlflowClient(uri)
        return client, _experiment_id(client, name, None)

    database = Path(uri.removeprefix(SQLITE)).resolve()
    with FileLock(f"{database}.lock"):
        if not database.exists():
            _create_database(database)
        client = MlflowClient(uri)
        return client, _experiment_id(client, name, (database.parent / "mlartifacts").as_uri())


def _create_database(path: Path) -> None:
    """Under another name first: a process killed during the migrations would break it for good."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    partial = path.with_name(f"{path.name}.partial")
    partial.unlink(missing_ok=True)
    SqlAlchemyStore(f"{SQLITE}{partial}", (path.parent / "mlartifacts").as_uri()).engine.dispose()
    partial.replace(path)


def _experiment_id(client: "MlflowClient", name: str, artifact_location: str | None) -> str:
    experiment = client.get_experiment_by_name(name)
    return str(experiment.experiment_id if experiment else client.create_experiment(name, artifact_location))
