"""Patches that spare a tiny build the work of Beam's that changes nothing in its result."""

import contextlib
import functools
from types import SimpleNamespace
from unittest import mock

from apache_beam.internal import cloudpickle_pickler, pickler
from apache_beam.internal.cloudpickle import cloudpickle
from apache_beam.runners.worker import bundle_processor, statecache
from apache_beam.transforms import core, userstate
from apache_beam.typehints.decorators import IOTypeHints

_SPECS = {}


def _specs_of_its_class(get_specs, dofn):
    if type(dofn) not in _SPECS:
        _SPECS[type(dofn)] = get_specs(dofn)
    return _SPECS[type(dofn)]


_SHORTCUTS = [
    (statecache, "get_deep_size", lambda *_: 1),  # to weigh a side input, Beam walks every imported module
    (cloudpickle, "_find_imported_submodules", lambda *_: []),  # and so it does to pickle a lambda
    (pickler, "roundtrip", lambda each: each),  # a trial: each step is pickled again with the whole graph
    (core, "_check_fn_use_yield_and_return", lambda _: False),  # it reads the source, for a warning
    (IOTypeHints, "_make_origin", staticmethod(lambda *_, **__: [])),  # a stack trace for each type hint
    (userstate, "get_dofn_specs", functools.partial(_specs_of_its_class, userstate.get_dofn_specs)),
    (bundle_processor.BundleProcessor, "monitoring_infos", lambda _: []),  # metrics, which pairfold never reads
]
_UNPACKED = cloudpickle_pickler, "bz2", SimpleNamespace(compress=lambda data, **_: data, decompress=bytes)


@contextlib.contextmanager
def shortcuts(in_one_process=True):
    """Beam packs each pickle with bz2, which is left out only if no other process is to read one."""
    with contextlib.ExitStack() as patches:
        for shortcut in _SHORTCUTS + [_UNPACKED] * in_one_process:
            patches.enter_context(mock.patch.object(*shortcut))
        yield
