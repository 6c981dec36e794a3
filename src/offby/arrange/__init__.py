"""Turn tables into Predictions: say what each column and each row is, or ask."""

from offby.arrange.pipeline import arrange

__all__ = ["arrange"]
