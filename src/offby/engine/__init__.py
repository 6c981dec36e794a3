"""Engines fold a function over batches and merge the results. They name no metric."""
