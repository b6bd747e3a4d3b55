# shellcheck shell=bash
# Makes environments under .deps from the lists in this folder. The caller sets `root`.
: "${root:?}"

say() { echo "run: $*" >&2; }

# Status 1 is kept for findings, so a failed set-up must not end with it.
die() {
  say "$*"
  exit 3
}

usage() {
  say "$*"
  exit 2
}

has() { command -v "$1" >/dev/null; }

# ensure NAME LIST MAKER [ARGS...] calls `MAKER ARGS... PREFIX LIST_FILE` unless .deps/NAME was
# completed from the same list at the same path; environments cannot be moved. A stale or
# interrupted one is made anew. One that has no stamp was made by hand, and is only added to.
ensure() {
  local prefix=$root/.deps/$1 list=$root/setup/$2
  local stamp=$prefix.stamp wanted
  shift 2
  wanted=$prefix$'\n'$(<"$list")
  if [[ -f $stamp ]]; then
    [[ -d $prefix && $(<"$stamp") == "$wanted" ]] && return
    rm -rf "$prefix"
  fi
  say "installing ${list#"$root"/} in $prefix"
  echo unfinished >"$stamp"
  "$@" "$prefix" "$list" || die "could not install ${list#"$root"/}; see above"
  echo "$wanted" >"$stamp"
}

conda_client() {
  local client
  for client in micromamba mamba conda; do
    has "$client" && echo "$client" && return
  done
  return 1
}

# The route stays as it was, so that a shell with another PATH does not install everything again.
choose_route() {
  route=${GRADFUZZ_SETUP:-}
  if [[ -z $route && -f $root/.deps/route ]]; then route=$(<"$root/.deps/route"); fi
  if [[ -z $route ]]; then
    if conda_client >/dev/null; then route=conda; else route=debian; fi
  fi
  [[ $route =~ ^(conda|debian)$ ]] || usage "GRADFUZZ_SETUP must be conda or debian, not '$route'"
}

make_conda_environment() {
  local client verb=create packages
  client=$(conda_client) || die "none of micromamba, mamba and conda is on PATH"
  [[ -d $1/conda-meta ]] && verb=install
  mapfile -t packages <"$2"
  "$client" "$verb" --yes --prefix "$1" --override-channels --channel conda-forge "${packages[@]}"
}

# make_conda_environment_without 'NAME|NAME...' PREFIX LIST_FILE
make_conda_environment_without() {
  make_conda_environment "$2" <(grep -Ev "^($1)=" "$3")
}

# make_venv PYTHON PREFIX LIST_FILE
make_venv() {
  [[ -x $2/bin/python ]] || "$1" -m venv "$2" || return
  "$2/bin/python" -m pip install --requirement "$3"
}

# install_debian_packages LIST
install_debian_packages() {
  has apt-get || die "this needs micromamba, mamba or conda on PATH, or Debian's apt-get"
  local package missing=() as_root=()
  while read -r package; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done <"$root/setup/$1"
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    has sudo || die "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "installing ${missing[*]}"
  "${as_root[@]}" apt-get update || say "going on with the package lists that are here"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install --yes --no-install-recommends "${missing[@]}" ||
    die "could not install ${missing[*]}"
}

# Succeeds if this compiler has the parts of C++20 that came last to GCC and Clang.
compiles_cpp20() {
  "$1" -std=c++20 -fsyntax-only -x c++ - 2>/dev/null <<'CPP'
#include <numbers>
#include <ranges>
#include <span>
#include <string>
static_assert(std::ranges::contiguous_range<decltype(*std::views::split(std::string_view(), ' ').begin())>);
CPP
}
