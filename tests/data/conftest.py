"""One synthetic drive, and the means to write it as testbeds log it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import freshbeam

SLOTS, BEAMS = 600, 16


def _drive(seed):
    rng = np.random.default_rng(seed)
    passes = np.repeat(np.arange(1, 21), rng.integers(36, 50, 20))[:SLOTS]
    start = np.searchsorted(passes, passes)
    place = (np.arange(SLOTS) - start + rng.random(21)[passes]) / 50
    level = -85 + 14 * np.exp(-(((np.arange(BEAMS) - 17 * place[:, None]) / 1.5) ** 2))
    fixes = np.column_stack([33.4 + 4e-4 * place, np.full(SLOTS, -111.9)])
    drive = SimpleNamespace(
        passes=passes,
        start=start,
        seconds=(0.1 * np.arange(SLOTS) + 15 * passes).round(3),
        dbm=(level + rng.normal(0, 0.2, level.shape)).round(2),
        fixes=(fixes + rng.normal(0, 1e-6, fixes.shape)).round(8),
    )

    def table(dbm=drive.dbm, fixes=drive.fixes, name="power_db_{}", ids=None, **clock):
        ids = range(1, BEAMS + 1) if ids is None else ids
        columns = (clock or {"time": drive.seconds}) | {"lat": fixes[:, 0], "lon": fixes[:, 1]}
        powers = {name.format(beam): dbm[:, place] for place, beam in enumerate(ids)}
        return pd.DataFrame(columns | {"pass": passes} | powers)

    drive.table = table
    return drive


@pytest.fixture(scope="session")
def drive():
    return _drive(0)


@pytest.fixture(scope="session")
def another_drive():
    return _drive(1)


@pytest.fixture
def log(tmp_path):
    """Write a table as a CSV, and load it."""

    def read(table, **options):
        table.to_csv(tmp_path / "log.csv", index=False)
        return freshbeam.load(tmp_path / "log.csv", **options)

    return read


@pytest.fixture(scope="session")
def fit():
    def train(recording, out=None, **settings):
        small = {"recipe": "paper", "encoder": "compact", "epochs": 8, "learning_rate": 0.01}
        return freshbeam.train(recording, out, **small | settings)

    return train


@pytest.fixture(scope="session")
def clean(drive, tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "clean.csv"
    drive.table().to_csv(path, index=False)
    return freshbeam.load(path)


@pytest.fixture(scope="session")
def model(clean, fit):
    return fit(clean)
