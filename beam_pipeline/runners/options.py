"""Pipeline options that are quick to ask."""

import functools

from apache_beam.options.pipeline_options import PipelineOptions


class Options(PipelineOptions):
    """Beam asks for a view several times for each step of a graph, and builds an argument parser for every view.

    That was half the time of building the graph of `pairs`. Views share their values, so they can be kept.
    """

    view_as = functools.lru_cache(maxsize=64)(PipelineOptions.view_as)
