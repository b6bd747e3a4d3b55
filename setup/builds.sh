# shellcheck shell=bash
# Chooses between the CPU and the CUDA builds of the frameworks. The caller sets `root`.
: "${root:?}"

# gradfuzz looks for a GPU in the same way.
has_gpu() { [[ $(nvidia-smi -L 2>/dev/null) == 'GPU '* ]]; }

# Sets `builds` to the newest that the first GPU can run, and `obstacle` to why that is not cuda13.
read_gpu() {
  local answer
  answer=$(nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null) || true
  # The oldest drivers do not know the second field.
  if [[ ! $answer =~ ^([0-9]+)[0-9.]*,\ ([0-9]+)\.([0-9]) ]] || ((BASH_REMATCH[1] < 525)); then
    builds=cpu obstacle="nvidia-smi does not report a driver of 525 or later, which CUDA 12 needs"
  elif ((BASH_REMATCH[2] * 10 + BASH_REMATCH[3] < 75)); then
    builds=cuda12 obstacle="CUDA 13 does not support this GPU"
  elif ((BASH_REMATCH[1] < 580)); then
    builds=cuda12 obstacle="CUDA 13 needs a driver of 580 or later, not ${BASH_REMATCH[1]}"
  else
    builds=cuda13
  fi
}

# With no GPU the choice stays as it was, so that a cluster's login node does not undo the others' work.
choose_builds() {
  builds=${GRADFUZZ_BUILDS:-} obstacle=
  if [[ -n $builds ]]; then
    [[ $builds =~ ^(cpu|cuda12|cuda13)$ ]] ||
      usage "GRADFUZZ_BUILDS must be cpu, cuda12 or cuda13, not '$builds'"
  elif has_gpu; then
    read_gpu
  elif [[ -f $root/.deps/builds ]]; then
    builds=$(<"$root/.deps/builds")
  else
    builds=cpu
  fi
  echo "$builds" >"$root/.deps/builds"
}

# list_of FRAMEWORK prints its list for these builds. A driver for CUDA 13 also runs CUDA 12.
list_of() {
  local list
  for list in "$1-$builds" "$1-${builds/13/12}" "$1"; do
    [[ -f $root/setup/engines/$list.txt ]] && break
  done
  echo "engines/$list.txt"
}

# Says why this framework will not use the GPU, if that is known. tinygrad needs only the driver.
explain_cpu_build() {
  local remedy="name an interpreter that has a CUDA build with --python"
  if [[ $builds == cpu ]]; then
    [[ -z $obstacle ]] || say "$1 is set up for the CPU, as $obstacle; update the driver, or $remedy"
  elif [[ $1 == paddle ]]; then
    say "PyPI has no CUDA build of Paddle 3, so it is set up for the CPU; $remedy"
  elif [[ $1 == torch && $builds == cuda12 ]]; then
    say "PyPI has this PyTorch only for CUDA 13${obstacle:+, and $obstacle}; $remedy"
  fi
}
