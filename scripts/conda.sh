# shellcheck shell=bash
# The route without root: everything comes from conda-forge, into the build folder.

wordnet_address=https://deb.debian.org/debian/pool/main/w/wordnet/wordnet-base_3.0-37_all.deb
wordnet_checksum=61060d960f9ada8fa120872312eccd3ecebfbab8c4579e4f5a74e1cf67620752

# enter_conda MPI FOLDER: makes the environment unless it is up to date, and puts it to use.
enter_conda() {
  local environment=$PWD/$2/env tool wanted
  wanted=$(cat scripts/conda.yml && echo "  - $1")
  if [[ $wanted != "$(cat "$environment.yml" 2>/dev/null)" ]]; then
    tool=$(command -v "${MAMBA_EXE:-micromamba}" mamba "${CONDA_EXE:-conda}" | head -n 1) || true
    [[ -n $tool ]] || die "--conda needs micromamba, mamba or conda; see https://mamba.readthedocs.io"
    say "Installing scripts/conda.yml and $1 into $2/env"
    rm -rf "$environment" "$environment.yml" "$2/CMakeCache.txt"
    mkdir -p "$2"
    echo "$wanted" >"$environment.new.yml"
    "$tool" env create --quiet --yes --prefix "$environment" --file "$environment.new.yml" >&2
    mv "$environment.new.yml" "$environment.yml"
  fi
  export PATH=$environment/bin:$PATH CC=$environment/bin/gcc CXX=$environment/bin/g++
  export PKG_CONFIG_LIBDIR=$environment/lib/pkgconfig
  # The system's libraries may be built for a newer C library than the environment's compiler uses.
  # And nvcc accepts no compiler as new as this one.
  # shellcheck disable=SC2034 # It is for configure, in lib.sh.
  route_options=(
    -DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF "-DCMAKE_IGNORE_PREFIX_PATH=/;/usr;/usr/local"
    "-DCMAKE_PREFIX_PATH=$environment" -DCMAKE_INSTALL_RPATH_USE_LINK_PATH=ON -DTROUPE_CUDA=OFF
  )
}

# Prints the folder of WordNet's files. Without Debian's package installed, it unpacks a copy.
wordnet_folder() {
  local package=$PWD/build/wordnet/package.deb
  if [[ -d /usr/share/wordnet ]]; then
    echo /usr/share/wordnet
    return
  fi
  mkdir -p build/wordnet
  python3 -c 'import sys, urllib.request as u; u.urlretrieve(*sys.argv[1:])' \
    "$wordnet_address" "$package" || die "Cannot download the demo's data from $wordnet_address"
  sha256sum --check --status <<<"$wordnet_checksum  $package" || die "$package is damaged"
  (cd build/wordnet && cmake -E tar xf "$package" && cmake -E tar xf data.tar.*)
  echo build/wordnet/usr/share/wordnet
}
