"""When did a model's error change?"""
