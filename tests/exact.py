"""Every metric again, by the textbook, in 60-digit decimals. It shares no code with offby."""

from decimal import Decimal, localcontext
from fractions import Fraction


def value(key, actual, predicted, weight=None, history=None):
    with localcontext(prec=60):
        weight = [1] * len(actual) if weight is None else weight
        columns = ([Decimal(float(x)) for x in column] for column in (actual, predicted, weight))
        rows = [row for row in zip(*columns, strict=True) if row[2] > 0]
        name, _, parameter = key.partition("@")
        return float(_value(name, Decimal(parameter or 0), rows, history))


def _value(name, parameter, rows, history):
    def mean(term):
        return sum(w * term(y, p) for y, p, w in rows) / sum(w for *_, w in rows)

    def quantile(term, q):
        ranked = sorted((term(y, p), Fraction(w)) for y, p, w in rows)
        target, running = Fraction(q) * sum(w for _, w in ranked), 0
        for i, (x, w) in enumerate(ranked):
            running += w
            if running >= target:
                return (x + ranked[min(i + (running == target), len(ranked) - 1)][0]) / 2
        raise AssertionError

    def skill(loss, guess):
        return 1 - mean(loss) / mean(lambda y, _: loss(y, guess))

    def miss(y, p):
        return abs(y - p)

    def square(y, p):
        return (y - p) ** 2

    def log_square(y, p):
        return ((1 + y).ln() - (1 + p).ln()) ** 2

    def pinball(y, p):
        return parameter * (y - p) if y >= p else (1 - parameter) * (p - y)

    def huber(y, p):
        return (
            square(y, p) / 2
            if miss(y, p) <= parameter
            else parameter * (miss(y, p) - parameter / 2)
        )

    def deviance(y, p, power=parameter):
        if power == 1:
            return 2 * ((y * (y / p).ln() if y else 0) - y + p)
        if power == 2:
            return 2 * ((p / y).ln() + y / p - 1)
        first = max(y, Decimal(0)) ** (2 - power) / ((1 - power) * (2 - power))
        return 2 * (first - y * p ** (1 - power) / (1 - power) + p ** (2 - power) / (2 - power))

    def naive_miss():
        steps = [Decimal(float(x)) for x in history]
        return sum(map(miss, steps[1:], steps)) / (len(steps) - 1)

    centre, bias, half = mean(lambda y, _: y), mean(lambda y, p: y - p), Decimal("0.5")
    return {
        "mae": lambda: mean(miss),
        "medae": lambda: quantile(miss, half),
        "mbe": lambda: bias,
        "mse": lambda: mean(square),
        "rmse": lambda: mean(square).sqrt(),
        "max_error": lambda: max(miss(y, p) for y, p, _ in rows),
        "mape": lambda: mean(lambda y, p: miss(y, p) / abs(y)),
        "mdape": lambda: quantile(lambda y, p: miss(y, p) / abs(y), half),
        "smape": lambda: mean(lambda y, p: 2 * miss(y, p) / (abs(y) + abs(p) or 1)),
        "wape": lambda: mean(miss) / mean(lambda y, _: abs(y)),
        "msle": lambda: mean(log_square),
        "rmsle": lambda: mean(log_square).sqrt(),
        "quantile": lambda: quantile(miss, parameter),
        "within": lambda: mean(lambda y, p: int(miss(y, p) <= parameter * abs(y))),
        "pinball": lambda: mean(pinball),
        "huber": lambda: mean(huber),
        "r2": lambda: skill(square, centre),
        "explained_variance": lambda: (
            1 - mean(lambda y, p: (y - p - bias) ** 2) / mean(lambda y, _: square(y, centre))
        ),
        "tweedie": lambda: mean(deviance),
        "poisson": lambda: mean(lambda y, p: deviance(y, p, 1)),
        "gamma": lambda: mean(lambda y, p: deviance(y, p, 2)),
        "d2_absolute": lambda: skill(miss, quantile(lambda y, _: y, half)),
        "d2_pinball": lambda: skill(pinball, quantile(lambda y, _: y, parameter)),
        "d2_tweedie": lambda: skill(deviance, centre),
        "mase": lambda: mean(miss) / naive_miss(),
    }[name]()
