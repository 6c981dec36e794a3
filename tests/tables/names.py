"""Names for the columns of actual values, predictions and keys."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tables.chance import Chance

ENGLISH = [
    ("actual", "predicted"),
    ("actual", "pred"),
    ("Actual", "Forecast"),
    ("y_true", "y_pred"),
    ("y_test", "y_pred"),
    ("y", "yhat"),
    ("observed", "predicted"),
    ("obs", "pred"),
    ("measured", "predicted"),
    ("target", "prediction"),
    ("Ground Truth", "Prediction"),
    ("ACTUAL", "PREDICTED"),
    ("Sales", "Predicted_Sales"),
    ("actual_price", "predicted_price"),
    ("ActualValue", "PredictedValue"),
]
OTHER_LANGUAGES = [
    ("real", "predicho"),
    ("valor_real", "predicción"),
    ("consumo_real", "consumo_previsto"),
    ("observado", "previsão"),
    ("réel", "prédit"),
    ("valeur_observée", "prévision"),
    ("Istwert", "Prognose"),
    ("tatsächlich", "Vorhersage"),
    ("aktual", "prediksi"),
    ("факт", "прогноз"),
    ("实际值", "预测值"),
    ("真实值", "预测值"),
]
TARGETS = ["price", "load", "demand", "yield", "Umsatz", "ventas"]
MODELS = ["ridge", "lasso", "xgboost", "lightgbm", "random_forest", "catboost", "svr", "knn"]
FORECASTERS = ["AutoETS", "AutoARIMA", "Naive", "SeasonalNaive", "Theta", "NHITS", "LGBMRegressor"]
MODEL_COLUMNS = ["model", "Model", "method", "model_name", "algorithm"]
IDENTIFIERS = ["id", "ID", "row_id", "order_id", "case_id", "PatientID", "id_cliente"]


@dataclass(frozen=True)
class Names:
    """The column of actual values, and each model's column.

    `found_by` says how a reader knows them. "name" needs nothing else. "elimination" leaves one
    column as the only other number column. In "convention", Nixtla's convention, every
    other number column is a model. So further number columns cast doubt on the last two.
    """

    actual: str
    predicted: list[str]
    found_by: Literal["name", "elimination", "convention"] = "name"

    def as_options(self) -> dict:
        return {"actual": self.actual, "predicted": self.predicted}


def draw_names(chance: Chance, models: int = 1) -> Names:
    """Names that tell each column's role."""
    actual, predicted = chance.one_of(OTHER_LANGUAGES if chance.happens(0.2) else ENGLISH)
    if models == 1:
        return Names(actual, [predicted])
    patterns = ["{predicted}_{model}", "{model}_{predicted}"]
    if actual != "Sales":  # which only `Predicted_Sales` marks as the actual value
        patterns.append("{model}")
    pattern = chance.one_of(patterns)
    labels = chance.some_of(MODELS, models)
    return Names(actual, [pattern.format(predicted=predicted, model=label) for label in labels])


def draw_nixtla_names(chance: Chance, models: int) -> Names:
    return Names("y", chance.some_of(FORECASTERS, models), "convention")


def draw_keys(chance: Chance, rows: int) -> dict[str, np.ndarray]:
    """One or two columns that together identify each row."""
    row = np.arange(rows)
    match chance.one_of(["number", "number", "code", "date", "store and date"]):
        case "number":
            return {chance.one_of(IDENTIFIERS): row + chance.one_of([0, 1, 1461, 900_000])}
        case "code":
            return {chance.one_of(IDENTIFIERS): numbered("A-", row)}
        case "date":
            return {chance.one_of(["date", "Date", "timestamp", "fecha"]): dates(row)}
    stores = chance.between(2, 4)
    return {"store_id": numbered("S", row % stores), "date": dates(row // stores)}


def numbered(prefix: str, numbers: np.ndarray) -> np.ndarray:
    return np.char.add(prefix, numbers.astype(str))


def dates(steps: np.ndarray) -> np.ndarray:
    """So many days after Monday 1 January 2018, or hours where there are very many."""
    unit = "D" if steps.max() < 3000 else "h"
    return (pd.Timestamp("2018-01-01") + pd.to_timedelta(steps, unit=unit)).to_numpy()
