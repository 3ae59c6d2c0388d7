#!/usr/bin/env python3
"""Starts or stops Spark on this machine. See --help."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    from scripts.clusters import control, spark

    control.main(spark)
