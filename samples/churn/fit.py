"""Trains the sample pipeline on made-up customers, and writes model.onnx and customers.csv beside this file.

It needs `pip install pandas scikit-learn skl2onnx`.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

FOLDER = Path(__file__).parent
CUSTOMERS = """\
id,plan,region,months,monthly fee
1041,basic,north,2,71.5
1042,premium,south,48,35.25
1043,family,west,,90
"""


def made_up_customers(count: int) -> tuple[pd.DataFrame, pd.Series]:
    """New customers with a basic plan and a high fee tend to leave."""
    random = np.random.default_rng(0)
    features = pd.DataFrame(
        {
            "plan": random.choice(["basic", "family", "premium"], count),
            "region": random.choice(["north", "south", "east", "west"], count),
            "months": random.integers(1, 60, count).astype(np.float32),
            "monthly fee": random.uniform(20, 100, count).astype(np.float32),
        }
    )
    urge = (features["plan"] == "basic") + features["monthly fee"] / 40 - features["months"] / 15
    return features, (urge + random.logistic(0, 0.5, count) > 0.5).map({True: "leaves", False: "stays"})


def main() -> None:
    features, outcomes = made_up_customers(2000)
    pipeline = make_pipeline(
        make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), ["plan", "region"]),
            (SimpleImputer(), ["months", "monthly fee"]),
        ),
        GradientBoostingClassifier(n_estimators=30, random_state=0),
    )
    pipeline.fit(features, outcomes)
    (FOLDER / "model.onnx").write_bytes(to_onnx(pipeline, features[:1], name="churn").SerializeToString())
    (FOLDER / "customers.csv").write_text(CUSTOMERS)
    print(pipeline.predict_proba(pd.read_csv(FOLDER / "customers.csv")))


if __name__ == "__main__":
    main()
