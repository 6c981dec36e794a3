"""Is the pipeline or the data at fault, and not the model?"""
