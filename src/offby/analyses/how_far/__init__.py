"""How far off is a model, and in which direction?"""
