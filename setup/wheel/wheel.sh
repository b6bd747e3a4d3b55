# shellcheck shell=bash
# Builds the manylinux wheel. The caller sets `root`, and has read install.sh.
: "${root:?}"

# make_wheel_libraries PREFIX LIST_FILE also puts the packages' licences in PREFIX/licenses. They are
# only in the client's cache, which may be emptied later.
make_wheel_libraries() {
  local record package
  make_conda_environment_without 'python|pytorch|numpy|pytest|jsonschema|gtest|cmake|ninja|rapidcheck' \
    "$@" || return
  mkdir -p "$1/licenses"
  for record in "$1"/conda-meta/*.json; do
    package=$(sed -n -E 's/.*"extracted_package_dir": *"([^"]+)".*/\1/p' "$record")
    [[ -d $package/info ]] || die "the files that $record names are not in the cache"
    case ${package##*/} in
      _openmp_mutex-* | ca-certificates-* | libgomp-* | libzlib-*) ;; # The wheel has none of these.
      libgcc-* | libstdcxx-*) cp -RT "$1/share/licenses" "$1/licenses/gcc" ;;
      libsqlite-*) ;; # It is in the public domain.
      *) cp -RT "$package/info/licenses" "$1/licenses/${package##*/}" ;;
    esac || return
  done
}

# unpack_debian_packages PREFIX LIST_FILE installs nothing on the system, so it needs no root.
unpack_debian_packages() {
  local package packages
  mapfile -t packages <"$2"
  mkdir -p "$1"
  (cd "$1" && apt-get download "${packages[@]}") || die "apt-get may need its lists: run apt-get update"
  for package in "$1"/*.deb; do dpkg-deb --extract "$package" "$1" || return; done
}

set_up_wheel() {
  local stamp
  [[ $(uname -m) == x86_64 ]] || die "the wheel can be built only on x86-64"
  has apt-get || die "the wheel needs apt-get, as only Debian's RapidCheck is a static library"
  ensure wheel-tools wheel/tools.txt make_conda_environment
  # The compiler finds the libraries in its own prefix, so those that Python brings must not be there.
  ensure wheel-compiler wheel/compiler.txt make_conda_environment
  ensure wheel-libraries conda.txt make_wheel_libraries
  ensure wheel-debian wheel/debian.txt unpack_debian_packages
  # A package's files keep their old dates, so Ninja would not see that they were replaced.
  for stamp in "$root"/.deps/wheel-*.stamp; do
    if [[ $stamp -nt $root/build-wheel/cmake/build.ninja ]]; then rm -rf "$root/build-wheel"; fi
  done
}

# Prints the path of the wheel. auditwheel does the work of the `bundle` component, and refuses
# programs that need more than the platform has.
build_wheel() {
  local folder=$root/build-wheel wheel
  local -x PATH=$root/.deps/wheel-tools/bin:$root/.deps/wheel-compiler/bin:$PATH
  local -x CXX=x86_64-conda-linux-gnu-g++ CXXFLAGS='' LDFLAGS=''
  local -x CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
  rm -rf "$folder/plain" "$folder/repaired"
  python -m pip wheel --verbose --no-deps --no-build-isolation --wheel-dir "$folder/plain" \
    "-Cbuild-dir=$folder/cmake" -Cinstall.components=programs \
    "-Ccmake.define.CMAKE_PROJECT_gradfuzz_INCLUDE=$root/setup/wheel/portable.cmake" \
    "$root" >&2 || die "the build failed"
  LD_LIBRARY_PATH=$root/.deps/wheel-libraries/lib auditwheel repair --plat manylinux_2_17_x86_64 \
    --wheel-dir "$folder/repaired" "$folder"/plain/*.whl >&2 || die "auditwheel refused the wheel"
  wheel=$(basename "$folder"/repaired/*.whl)
  mkdir -p "$root/dist"
  mv "$folder/repaired/$wheel" "$root/dist"
  echo "$root/dist/$wheel"
}
