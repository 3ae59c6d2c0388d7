#!/usr/bin/env bash
# Creates .venv and installs pairfold into it, unless that is already done. Usage: setup_venv.sh [EXTRAS]
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
extras=${1:-s3}
venv=$root/.venv

supported() { "$1" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' 2>/dev/null; }

if ! supported "$venv/bin/python"; then
  python=
  candidates=(python3 python3.11 python3.12 python3.13)
  [ -z "${PYTHON:-}" ] || candidates=("$PYTHON")
  for candidate in "${candidates[@]}"; do
    if supported "$candidate"; then python=$candidate; break; fi
  done
  if [ -z "$python" ]; then
    found=$("${candidates[0]}" --version 2>&1) || found="not found"
    echo "error: pairfold needs Python 3.11, 3.12 or 3.13, and ${candidates[0]} is $found." >&2
    echo "Install one of those, and name it if it is not on PATH: PYTHON=/path/to/python3.11 ./run_local.sh" >&2
    exit 2
  fi
  echo "Creating .venv with $("$python" --version)" >&2
  "$python" -m venv --clear "$venv" >&2
fi

stamp=$venv/.installed-$extras
wanted="$root $(cksum < "$root/setup.py")"
# The test extras hold all the others.
if ! grep -qsxF "$wanted" "$stamp" "$venv/.installed-test"; then
  echo "Installing pairfold[$extras] into .venv; the first time takes a few minutes" >&2
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "${root}[$extras]" >&2
  echo "$wanted" > "$stamp"
fi
