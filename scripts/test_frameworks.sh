#!/usr/bin/env bash
# Installs PyTorch and Hugging Face's libraries into .venv-frameworks and fetches the guides' model. Then it runs
# tests/frameworks with no network. Usage: test_frameworks.sh [PYTEST ARGS]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
python=.venv-frameworks/bin/python
unset PYTHONDONTWRITEBYTECODE  # each of the tests' processes would compile PyTorch anew
export OMP_NUM_THREADS=1  # the models are tiny, and on a busy machine the threads mostly wait for one another

scripts/setup_venv.sh frameworks
"$python" - <<'PYTHON'
from huggingface_hub import snapshot_download

snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=["*.json", "*.txt", "*.md", "*.safetensors"])
PYTHON
HF_HUB_OFFLINE=1 exec scripts/offline.sh "$python" -m pytest -m frameworks tests/frameworks "$@"
