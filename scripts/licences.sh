# Sourced by the scripts that pack Ingot: finds the software that goes with it, and Debian's files of its licences.

# The Debian packages whose code is linked statically or included from headers.
in_runtime=(nlohmann-json3-dev rapidjson-dev libdlpack-dev libxxhash-dev)
in_compiler=("${in_runtime[@]}" llvm-19-dev liblld-19-dev libcli11-dev libspdlog-dev libicu-dev libre2-dev)

# bundled_libraries PROGRAM: prints the paths of the shared libraries to pack with it.
bundled_libraries() {
  # Drivers are loaded into the process and may need newer ones than ours, so these stay the system's.
  ldd "$1" | awk '$2 == "=>" { print $3 }' | grep -vE '/(libc|libm|libstdc\+\+|libgcc_s)\.so'
}

# add_licences FOLDER PACKAGE...
add_licences() {
  local package
  mkdir -p "$1"
  for package in "${@:2}"; do cp "/usr/share/doc/$package/copyright" "$1/$package.txt"; done
  cp /usr/share/common-licenses/{Apache-2.0,LGPL-2.1} "$1/" # Debian's files only refer to them
}

# add_compiler_licences FOLDER PROGRAM
add_compiler_licences() {
  local library packages=("${in_compiler[@]}")
  for library in $(bundled_libraries "$2"); do
    packages+=("$(dpkg-query --search "*/$(basename "$(dirname "$library")")/${library##*/}" | cut -d: -f1)")
  done
  add_licences "$1" "${packages[@]}"
}
