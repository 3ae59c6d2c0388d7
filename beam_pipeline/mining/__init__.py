"""Hard negatives: ranking a query's candidates, and choosing the valid ones. Plain functions on arrays, with no Beam.

Queries and items are integers that rise with their ids, so "ties are broken by id" means "by the smaller integer".
"""
