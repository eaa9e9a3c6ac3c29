"""The models, which are trained on made-up tables and converted by the usual tools."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxmltools
import pandas as pd
import skl2onnx
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType as BoosterInput
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBModel, XGBRegressor

from ..catalog import CACHE, staged

Array = NDArray[Any]

FEATURES = 32
CATEGORIES = 20  # in each of the first three columns, where a model takes those as categories or strings


@dataclass(frozen=True)
class Model:
    name: str
    estimator: Callable[[], Any]
    classes: int = 0  # none for a regressor
    training_rows: int = 20_000
    missing: float = 0  # the share of values that are NaN
    has_categories: bool = False
    has_strings: bool = False
    is_boosted: bool = True

    @property
    def folder(self) -> Path:
        return CACHE / "forests" / self.name

    def table(self, rows: int, seed: int) -> tuple[Any, Array]:
        """Features as the library takes them, and targets that a small network with noise gives."""
        draws, fixed = np.random.default_rng(seed), np.random.default_rng(0)
        x = draws.standard_normal((rows, FEATURES), np.float32)
        codes = draws.integers(CATEGORIES, size=(rows, 3))
        x[:, :3] = fixed.standard_normal(CATEGORIES)[codes]
        hidden = np.tanh(
            x @ (fixed.standard_normal((FEATURES, 16)) * np.geomspace(0.7, 0.1, FEATURES)[:, None])
        )
        scores = hidden @ fixed.standard_normal((16, max(self.classes, 1))) / 4
        scores += 0.2 * draws.standard_normal(scores.shape)
        y = scores.argmax(axis=1) if self.classes else scores[:, 0]

        x[draws.random(x.shape) < self.missing] = np.nan
        if self.has_categories:
            x[:, :3] = codes
        if not self.has_strings:
            return x, y
        words = {f"word{i}": np.char.add("kind ", codes[:, i].astype(str)) for i in range(3)}
        return pd.DataFrame(words | {f"number{i}": x[:, i] for i in range(3, 12)}), y

    def trained(self) -> Any:
        """Also leaves model.onnx in the folder."""
        if not self.folder.exists():
            x, y = self.table(self.training_rows, seed=1)
            options = {"categorical_feature": [0, 1, 2]} if self.has_categories else {}
            estimator = self.estimator().fit(x, y, **options)
            with staged(self.folder) as folder:
                (folder / "model.onnx").write_bytes(converted(estimator, x).SerializeToString())
                (folder / "model.pickle").write_bytes(pickle.dumps(estimator))
        return pickle.loads((self.folder / "model.pickle").read_bytes())


def feeds_of(x: Any) -> dict[str, Array]:
    if isinstance(x, pd.DataFrame):
        return {name: np.ascontiguousarray(x[name].to_numpy()[:, None]) for name in x}
    return {"x": x}


def converted(estimator: Any, x: Any) -> Any:
    """Without a ZipMap, whose dicts would take most of ONNX Runtime's time."""
    if isinstance(estimator, XGBModel):
        return onnxmltools.convert_xgboost(estimator, initial_types=[("x", BoosterInput([None, FEATURES]))])
    if isinstance(estimator, LGBMClassifier | LGBMRegressor):
        inputs = [("x", BoosterInput([None, FEATURES]))]
        return onnxmltools.convert_lightgbm(estimator, initial_types=inputs, zipmap=False)
    inputs = [
        (name, (StringTensorType if array.dtype == object else FloatTensorType)([None, array.shape[1]]))
        for name, array in feeds_of(x).items()
    ]
    options = {"zipmap": False} if is_classifier(estimator) else None
    return skl2onnx.convert_sklearn(estimator, initial_types=inputs, options=options)


def pipeline(estimator: Callable[[], Any]) -> Pipeline:
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=False, handle_unknown="ignore"), make_column_selector("word")),
        (StandardScaler(), make_column_selector("number")),
    )
    return make_pipeline(columns, estimator())


lightgbm_classifier = partial(LGBMClassifier, verbose=-1)
boosting = partial(ensemble.GradientBoostingClassifier, max_features="sqrt", random_state=0)
random_forest = partial(ensemble.RandomForestClassifier, random_state=0)

MODELS = {
    model.name: model
    for model in [
        Model("xgboost-100", XGBClassifier, classes=2, missing=0.02),
        Model("xgboost-300-deep", partial(XGBClassifier, max_depth=10), classes=3),
        Model("xgboost-1000", partial(XGBRegressor, n_estimators=1000, learning_rate=0.05)),
        Model("lightgbm-100-categories", lightgbm_classifier, classes=2, has_categories=True),
        Model("lightgbm-500", lightgbm_classifier, classes=5, missing=0.02),
        Model("lightgbm-1000", partial(LGBMRegressor, n_estimators=1000, verbose=-1)),
        Model("sklearn-100", boosting, classes=2),
        Model("sklearn-600", partial(boosting, n_estimators=200, max_depth=5), classes=3, training_rows=4000),
        Model("random-forest", random_forest, classes=3, training_rows=30_000, is_boosted=False),
        Model(
            "strings-boosting",
            partial(pipeline, partial(boosting, n_estimators=300, max_depth=5)),
            2,
            5000,
            has_strings=True,
            is_boosted=False,
        ),
        Model(
            "strings-forest", partial(pipeline, random_forest), 2, 5000, has_strings=True, is_boosted=False
        ),
    ]
}
