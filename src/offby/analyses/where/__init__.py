"""Where does a model miss: at which predictions, and in which segments?"""
