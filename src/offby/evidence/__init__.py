"""Answer what the rules of a layout ask about tables, with folds over all their rows."""
