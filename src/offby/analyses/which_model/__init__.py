"""Is one model better than another, overall and in each segment or series?"""
