"""Arrow tables as Beam elements: their coder, grouping, salting and scratch files. Nothing here knows about pairs.

Elements are tables of bounded size and not rows, because Beam costs tens of microseconds for each element and stage.
"""
