"""The words that people use in columns' names and in labels, by what they mean.

Words are in lower case. An accent may be left out, as it often is in a name.
"""

import unicodedata


def unaccented(word: str) -> str:
    """The word without its accents, so that prévu and prevu match."""
    letters = unicodedata.normalize("NFD", word)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _set(*lines: str) -> frozenset[str]:
    """The words of some space-separated lines, without their accents."""
    return frozenset(unaccented(" ".join(lines)).split())


# Each row has the words for an actual value, and then those for a prediction.
_ROLES_BY_LANGUAGE = {
    "English": (
        "actual actuals true truth observed obs observation observations measured realised "
        "realized ytrue yactual ytest groundtruth gt experimental expt",
        "predicted prediction predictions pred preds predict predicts ypred yhat forecast "
        "forecasts forecasted fcst fitted",
    ),
    "Spanish": (
        "reales observado observada observados verdadero verdadera medido",
        "predicho predicha predichos predichas predicción predicciones previsto prevista previstos "
        "previstas previsión pronóstico pronosticado pronosticada",
    ),
    "Portuguese": (
        "reais verdadeiro verdadeira realizado",
        "predito predita preditos predição predições previsão previsões",
    ),
    "French": (
        "réel réelle réels réelles observé observée vrai vraie mesuré mesurée réalisé",
        "prédit prédite prédits prédites prévu prévue prévus prévues prévisions",
    ),
    "German": (
        "ist istwert tatsächlich tatsächliche tatsächlicher tatsaechlich wahr wahre wahrer "
        "gemessen gemessene gemessener messwert beobachtet",
        "vorhersage vorhersagen vorhergesagt vorhergesagte vorhergesagter prognose prognosen "
        "prognosewert prognostiziert",
    ),
    "Indonesian": ("aktual sebenarnya asli realisasi", "prediksi ramalan peramalan prakiraan"),
    "Russian": (
        "факт фактическое фактическая фактический фактические истинное истинная истинные "
        "реальное реальная реальный реальные",
        "прогноз прогнозное прогнозная прогнозный прогнозные предсказание предсказания "
        "предсказанное предсказанная предсказанный предсказанные",
    ),
    "Chinese": ("实际 實際 真实 真實 真值 观测 觀測 实测 實測", "预测 預測 预报 預報"),
}
ACTUAL = _set(*(actual for actual, _ in _ROLES_BY_LANGUAGE.values()))
PREDICTED = _set(*(predicted for _, predicted in _ROLES_BY_LANGUAGE.values()))
# These may name a feature too, as in sales_target and estimated_cost.
PERHAPS_ACTUAL = _set("y real target targets label labels expected")
PERHAPS_PREDICTED = _set(
    "estimate estimated estimado estimada estimasi estimé oof calc fit sim simulated modelled",
    "modeled guess",
)
# Of an earlier period. "ly" and "py" are last year and prior year.
EARLIER = _set("lag lagged ly py prior prev previous last ytd")
# These cancel a word for an actual value, as in actual_ly, true_positive and real_estate.
NOT_THIS_ACTUAL = EARLIER | _set("is positive negative estate")
GOAL = _set("budget plan planned goal quota")
# These add nothing to a name, as in predicted_value and ground_truth.
FILLER = _set(
    "value values ground test valor valores valeur valeurs wert werte nilai hasil значение "
    "значения 值"
)
ERROR = _set(
    "error errors err residual residuals resid loss ape mae diff difference outlier anomaly erro "
    "residuo erreur écart fehler abweichung selisih galat ошибка 误差 残差"
)

# The pieces of a probabilistic forecast: bounds, quantiles, deviations and samples.
LOWER = _set(
    "lower low lo lb lwr lcl untergrenze inferior inférieure untere bawah нижняя 下限 下界"
)
UPPER = _set("upper high hi ub upr ucl obergrenze superior supérieure obere atas верхняя 上限 上界")
OF_A_RANGE = _set(
    "bound bounds ci pi interval int conf confidence intervalo limite borne grenze batas граница"
)
QUANTILE = _set("p q ql quantile percentile pct perc quantil cuantil percentil")
DEVIATION = _set("std stdev stddev sd sigma scale var variance uncertainty")
SPREAD = LOWER | UPPER | DEVIATION | _set("se stderr ci confidence interval width spread")
DRAW = _set("sample samples draw draws member trajectory sim simulation")

# Counts and flags. Only the words of TALLY may well name what is predicted, too.
TALLY = _set("count counts cnt")
COUNT = TALLY | _set("n num nr number is has")
# At the end of a name, these make it a figure about a forecast, as in forecast_bias.
ABOUT_A_MODEL = _set(
    "bias mape wape rmse mse delta low high min max period lead version rank h loc df weight "
    "weights accuracy fold step ms horizon"
)
# What tells one model from another in a name such as pred_new, and is no measure.
VERSION = _set(
    "new old baseline base candidate champion challenger current final best mean median avg raw "
    "calibrated corrected tuned v model point"
)
# Running totals, and features that are made from earlier values.
RUNNING = _set("ytd qtd mtd cum cumulative cumsum")
FROM_THE_PAST = _set("lag lagged rolling expanding")

# What identifies a row, whom it is about, and the groups that it may belong to.
IDENTIFIER = _set("id id2 uuid guid key email")
SUBJECT = _set("customer client user patient subject account member household person")
GROUP = _set(
    "group cluster hospital clinic ward site centre center lab school class family household farm "
    "field plot store shop branch plant factory machine engine device sensor station well unit "
    "batch lot study trial scaffold firm company team player driver speaker doctor country state "
    "county district region city village zip dept department"
)
ROW_NUMBER = _set("index idx unnamed row level instance")
# Of a column whose numbers are labels, and not amounts.
CODE = IDENTIFIER | (ROW_NUMBER - {"level"}) | _set("code zip sku")
TIME = _set(
    "time timestamp datetime date year month week day hour ds fecha datum tanggal дата 日期 时间"
)
CALENDAR = TIME | _set("of quarter weekday weekend minute dayofweek dayofyear weekofyear")
# Dates of a person, which do not say when a row is.
PERSONAL_DATE = _set("birth birthdate birthday born dob nacimiento nascimento naissance death")
# When a forecast was made. These are whole names, with their words run together.
ORIGIN = _set(
    "cutoff cutoffdate origin origindate forecastorigin forecastdate forecasttime issuedate "
    "issuetime issued issuedat referencedate asof asofdate"
)
# The columns of a long table that give a row's model, hyperparameter, repeat or target.
MODEL = _set(
    "model models method algorithm algo estimator forecaster regressor learner variable config "
    "wflow modelo modèle modell metode модель 模型"
)
SETTING = _set(
    "mtry alpha lambda penalty mixture param params parameter hyperparameter trial ntree "
    "estimators neighbors epoch checkpoint"
)
REPEAT = _set("repeat repeats rep repetition resample seed run iteration replicate bootstrap")
TARGET = _set(
    "target targets property variable output outcome response endpoint analyte trait task metric "
    "measure quantity"
)

# The names of a train/test column.
SPLIT_COLUMN = _set("split set subset dataset partition part sample conjunto")
# A column so named may mark splits, but may as well hold stages of a sale or kinds of server.
PERHAPS_SPLIT_COLUMN = _set(
    "stage phase type kind group source category label mode usage role period fold data flag tag "
    "segment status key tipo use validation"
)
# The labels in such a column, or the names of files, by the split that they mean.
SPLITS = {
    "training": _set(
        "train training insample entrenamiento treino treinamento entraînement apprentissage "
        "latih обучение 训练 训练集"
    ),
    "validation": _set(
        "val valid validate validation dev eval cal calib calibration oof validación validação "
        "验证 验证集"
    ),
    "test": _set(
        "test testing holdout heldout outofsample oos oot prueba teste uji тест 测试 测试集"
    ),
}

# The labels of rows that sum up or summarise other rows.
TOTAL = _set(
    "total totals subtotal subtotals sum summe zwischensumme gesamt gesamtergebnis insgesamt "
    "totale totaal totaux totales suma soma jumlah итого всего 合计 合計 总计 總計 小计 aggregated"
)
PERHAPS_TOTAL = _set("all overall todos tous alle semua")
MEAN = _set("average avg mean promedio média moyenne mittelwert среднее 平均")
STATISTIC = MEAN | _set("median min max count std stdev")

# The words that a name is searched for, in any spelling of their accents.
SEARCHED_WORDS = frozenset().union(
    *(ACTUAL, PREDICTED, PERHAPS_PREDICTED, FILLER, ERROR, LOWER, UPPER, OF_A_RANGE, TIME, MODEL),
    *({"y"}, FROM_THE_PAST, TOTAL, MEAN, *SPLITS.values()),
)
