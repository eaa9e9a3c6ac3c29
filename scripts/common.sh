# Sourced by the scripts beside it: installs what is missing, and builds.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ingot

build_packages=(
  g++ cmake ninja-build ccache pkg-config python3-dev
  llvm-19-dev liblld-19-dev lld-19 libpolly-19-dev libzstd-dev zlib1g-dev
  libonnx-dev libprotobuf-dev libdlpack-dev libzip-dev libcsv-dev libxxhash-dev libicu-dev libre2-dev
  libcli11-dev libfmt-dev libspdlog-dev nlohmann-json3-dev rapidjson-dev doctest-dev
)
test_packages=(pocl-opencl-icd ocl-icd-opencl-dev oclgrind patchelf graphviz zsh fish make)
test_packages+=(libsndfile1-dev libsamplerate0-dev) # for the speech samples
# For standalone models. QEMU and the compiler for AArch64 come with build_for_aarch64.
test_packages+=(musl-tools cargo nodejs chromium)
[[ $(uname -m) != x86_64 ]] || test_packages+=(gcc-mingw-w64-x86-64-win32 wine wine64)
test_packages+=(gcc-arm-none-eabi qemu-system-arm) # for Cortex-M, whose tests need no C library

say() { echo "==> $*" >&2; }

# need_packages PACKAGE...: installs the Debian packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian; assuming that you have the equivalents of: $*"
    return
  fi

  local package missing=() sudo=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)

  say "Installing with ${sudo:+sudo }apt-get: ${missing[*]}"
  "${sudo[@]}" apt-get update >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${missing[@]}" >&2
}

# need_python NAME: puts a virtual environment that satisfies requirements/NAME.txt first on the PATH.
need_python() {
  local venv=$cache/$1 requirements=$root/scripts/requirements wanted python
  wanted=$(cat "$requirements/test.txt" "$requirements/$1.txt" | sha256sum)
  if [[ ! -x $venv/bin/python || $(cat "$venv/requirements.sha256" 2>/dev/null) != "$wanted" ]]; then
    need_packages python3-venv
    say "Installing the Python packages of scripts/requirements/$1.txt into $venv"
    # Debian's Python is optimised by profile, and one that pyenv has built is a third slower.
    python=$(PATH=/usr/bin command -v python3.11 || echo python3)
    [[ -x $venv/bin/python && -x $venv/bin/pip ]] || "$python" -m venv --clear "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$requirements/$1.txt" >&2
    echo "$wanted" >"$venv/requirements.sha256"
  fi
  PATH=$venv/bin:$PATH
}

# Adds llama.cpp to the virtual environment on the PATH.
need_llama_cpp() {
  local requirements=$root/scripts/requirements
  local install=(python -m pip install --quiet --disable-pip-version-check -r "$requirements/decode.txt")
  "${install[@]}" --no-index 2>/dev/null && return
  need_packages g++ cmake ninja-build
  say "Building llama.cpp, which takes a few minutes"
  CMAKE_ARGS="-DCMAKE_PROJECT_llama.cpp_INCLUDE=$requirements/llama_cpp.cmake" "${install[@]}" --no-cache-dir >&2
}

configure() {
  need_packages "${build_packages[@]}"
  [[ -f $root/build/build.ninja || -f $root/build/Makefile ]] || cmake -S "$root" -B "$root/build" -G Ninja >&2
}

# build [TARGET...]: builds the targets, or everything, in build/.
build() {
  configure
  say "Building in $root/build"
  cmake --build "$root/build" --parallel "$(nproc)" --target "${@:-all}" >&2
}

# Builds the runtime and run_raw in build/aarch64, for QEMU to run.
build_for_aarch64() {
  local folder=$root/build/aarch64
  need_packages qemu-user g++-aarch64-linux-gnu
  say "Building in $folder"
  [[ -f $folder/build.ninja ]] || cmake -S "$root" -B "$folder" -G Ninja -DINGOT_BUILD_COMPILER=OFF \
    --toolchain "$root/cmake/aarch64-linux-gnu.cmake" >&2
  cmake --build "$folder" --parallel "$(nproc)" --target run_raw >&2
}
