"""Which metrics suit these rows and this decision?"""
