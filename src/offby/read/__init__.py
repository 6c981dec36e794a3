"""Turn arrays, frames and files into validated columns."""
