#!/usr/bin/env bash
# libraries.sh PREFIX installs only the C++ libraries that the wheel links: conda-forge's in PREFIX,
# or with no client for those, Debian's.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# shellcheck source=setup/install.sh
source "$root/setup/install.sh"

if [[ ${GRADFUZZ_SETUP:-} != debian ]] && conda_client >/dev/null; then
  make_conda_environment_without 'python|pytorch|numpy|pytest|jsonschema|gtest|cmake|ninja' \
    "$1" "$root/setup/conda.txt"
else
  install_debian_packages debian.txt
fi
