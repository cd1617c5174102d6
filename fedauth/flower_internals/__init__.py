"""What fedauth needs of Flower beyond its public API. No other package imports any of that.

These names may move in any release of Flower, which is why its version is pinned.
`tests/test_flower_internals.py` says which have.
"""
