#!/usr/bin/env bash
# Brings the lock files in line with setup.py, for every platform and supported Python. Usage: lock.sh [UV OPTIONS]
# Versions that still fit are kept. Pass --upgrade, or --upgrade-package NAME, to move them.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

if ! uv=$(command -v uv); then
  tools=$(mktemp -d)
  trap 'rm -rf "$tools"' EXIT
  python3 -m venv "$tools"
  "$tools/bin/python" -m pip install --quiet --disable-pip-version-check 'uv>=0.9,<1'
  uv=$tools/bin/uv
fi

compile() {
  "$uv" pip compile setup.py --quiet --universal --python-version 3.11 --no-annotate --no-python-downloads \
    --custom-compile-command scripts/lock.sh "$@" >/dev/null
}

# Every extra but frameworks, whose libraries would hold back the others' versions.
extras=$(python3 - <<'PYTHON'
import ast

nodes = ast.walk(ast.parse(open("setup.py").read()))
[extras] = [node.value for node in nodes if getattr(node, "arg", None) == "extras_require"]
print(",".join(key.value for key in extras.keys if key.value != "frameworks"))
PYTHON
)
compile --extra "$extras" --output-file requirements.lock "$@"
compile --extra frameworks --output-file tests/frameworks/requirements.lock "$@"
