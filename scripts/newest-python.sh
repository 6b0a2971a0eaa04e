#!/usr/bin/env bash
# Install the package on the newest Python, from conda-forge, and run the quickstart and its report. Needs micromamba.
set -euo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# conda-forge has a CPU build of PyTorch, which is several gigabytes smaller than pip's.
micromamba create --quiet --yes --prefix "$folder/env" --channel conda-forge python=3.14 pip 'pytorch=*=cpu*'
env/bin/pip install --quiet "$project"
for command in run report status fit predict schema grade dashboard; do
    env/bin/mvrl "$command" --help >/dev/null
done
env/bin/mvrl run sweeps=quickstart
env/bin/mvrl report results
