#!/usr/bin/env bash
# ./run_local.sh                     set up .venv, and build the bundled sample into out/sample
# ./run_local.sh ARGS...             set up, then: pairfold ARGS...
# ./run_local.sh test [ARGS...]      set up with the test tools, then: pytest ARGS...
# ./run_local.sh test --cluster      the tests on Flink, Spark and Prism: see docs/runners.md for what they need
# ./run_local.sh test --frameworks   the tests with PyTorch and Hugging Face's libraries
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python=$root/.venv/bin/python

if [ "${1:-}" = test ]; then
  shift
  cd "$root"
  if [ "${1:-}" = --frameworks ]; then
    shift
    exec scripts/test_frameworks.sh "$@"
  fi
  scripts/setup_venv.sh test
  if [ "${1:-}" = --cluster ]; then
    shift
    scripts/fetch_clusters.sh
    exec scripts/offline.sh "$python" -m pytest -m cluster "$@"
  fi
  exec "$python" -m pytest -n auto --maxprocesses 4 --dist loadfile "$@"
fi

"$root/scripts/setup_venv.sh"
if [ $# -eq 0 ]; then
  cd "$root"
  set -- pairs --items examples/pairs/items.tfrecord --labels examples/pairs/labels.tsv --output out/sample --overwrite
fi
exec "$python" -P -m beam_pipeline "$@"
