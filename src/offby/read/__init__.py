"""Arrays, frames and files as parts of typed columns, which remember where each row was."""
