"""The public functions. Import them from `offby`."""
