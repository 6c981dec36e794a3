"""Is a model's own uncertainty right?"""
