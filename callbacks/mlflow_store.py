"""Opening an MLflow store, safely beside other runs that open it at the same moment."""

import itertools
import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote
from urllib.request import url2pathname

from filelock import FileLock

if TYPE_CHECKING:
    from mlflow import MlflowClient

SQLITE = "sqlite:///"


def sqlite_uri(database: Path) -> str:
    return SQLITE + str(database).replace("%", "%25").replace("?", "%3F")


def open_experiment(uri: str, name: str) -> tuple[MlflowClient, str]:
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

    database = Path(unquote(uri.removeprefix(SQLITE).partition("?")[0])).resolve()
    artifacts = database.parent / "mlartifacts"
    with FileLock(f"{database}.lock"):
        if not database.exists():
            _create_database(database, artifacts)
        client = MlflowClient(uri)
        _follow_a_move(database, artifacts)
        return client, _experiment_id(client, name, artifacts.as_uri())


def _create_database(path: Path, artifacts: Path) -> None:
    """Under another name first: a process killed during the migrations would break it for good."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    partial = path.with_name(f"{path.name}.partial")
    partial.unlink(missing_ok=True)
    SqlAlchemyStore(sqlite_uri(partial), artifacts.as_uri()).engine.dispose()
    partial.replace(path)


def _follow_a_move(database: Path, artifacts: Path) -> None:
    """MLflow stores absolute paths, and has no call to change them once the project's folder has moved."""
    new = artifacts.as_uri()
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        query = "SELECT experiment_id, artifact_location FROM experiments WHERE artifact_location LIKE ?"
        for experiment, old in connection.execute(query, ["file://%/mlartifacts"]).fetchall():
            if old == new:
                continue
            runs = connection.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", [experiment]).fetchall()
            is_gone = not Path(url2pathname(old.removeprefix("file://"))).parent.exists()
            if is_gone or any((artifacts / run).exists() for (run,) in runs):
                update = "UPDATE {0} SET {1} = replace({1}, ?, ?) WHERE experiment_id = ?"
                for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                    connection.execute(update.format(table, column), [old, new, experiment])


def _experiment_id(client: MlflowClient, name: str, artifact_location: str | None) -> str:
    """A deleted experiment keeps its name, so the next one is NAME-2."""
    for candidate in itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2))):
        experiment = client.get_experiment_by_name(candidate)
        if experiment is None or experiment.lifecycle_stage == "active":
            break
    return str(experiment.experiment_id if experiment else client.create_experiment(candidate, artifact_location))
