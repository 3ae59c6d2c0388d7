#!/usr/bin/env bash
# Creates .venv and installs pairfold into it, unless that is already done. Usage: setup_venv.sh [EXTRAS]
# The extra "frameworks" is several gigabytes and needs other versions, so it goes into .venv-frameworks.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
extras=${1:-s3}
name=.venv lock=requirements.lock
[ "$extras" != frameworks ] || name=.venv-frameworks lock=tests/frameworks/requirements.lock
venv=$root/$name

supported() { "$1" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' 2>/dev/null; }
pip_install() { "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2; }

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
  echo "Creating $name with $("$python" --version)" >&2
  "$python" -m venv --clear "$venv" >&2
  echo '*' > "$venv/.gitignore"
fi

stamp=$venv/.installed-$extras
wanted="$root $(cat "$root/setup.py" "$root/$lock" | cksum)"
# The test extras hold all the others.
if ! grep -qsxF "$wanted" "$stamp" "$venv/.installed-test"; then
  echo "Installing pairfold[$extras] into $name" >&2
  cd "$root"  # the paths below are relative, since uv splits a constraint's path at spaces
  what=(--constraint "$lock" --editable ".[$extras]")
  # uv is several times quicker than pip, even if pip has to fetch it first. But it does not read pip's settings, so
  # where those name another index, pip does the work.
  settings=$("$venv/bin/python" -m pip config list 2>/dev/null) || settings=  # one that uv made has no pip
  if [[ $settings == *index* && -z ${UV_DEFAULT_INDEX:-}${UV_INDEX_URL:-} ]]; then
    pip_install "${what[@]}"
  else
    uv=$(command -v uv) || { pip_install 'uv>=0.9,<1'; uv=$venv/bin/uv; }
    # uv leaves it to Python to compile each module on first use. If Python may not save that, it is paid on every run.
    [ -z "${PYTHONDONTWRITEBYTECODE:-}" ] || what+=(--compile-bytecode)
    "$uv" pip install --quiet --python "$venv/bin/python" "${what[@]}" >&2
  fi
  "$venv/bin/python" -m compileall -q beam_pipeline >&2  # as an installer does for what is not editable
  echo "$wanted" > "$stamp"
fi
