# shellcheck shell=bash
# The route without root: everything comes from conda-forge, into the build folder.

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
  export CMAKE_PREFIX_PATH=$environment PKG_CONFIG_LIBDIR=$environment/lib/pkgconfig
  # The system's libraries may be built for a newer C library than the environment's compiler uses.
  # And nvcc accepts no compiler as new as this one.
  # shellcheck disable=SC2034 # It is for configure, in lib.sh.
  route_options=(
    -DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF "-DCMAKE_IGNORE_PREFIX_PATH=/;/usr;/usr/local"
    "-DCMAKE_PREFIX_PATH=$environment" -DCMAKE_INSTALL_RPATH_USE_LINK_PATH=ON -DTROUPE_CUDA=OFF
  )
}

# unpack_from_debian NAME PATH CHECKSUM: prints the folder with the files of one of Debian's
# packages. This is for data and headers that conda-forge lacks.
unpack_from_debian() {
  local folder=$PWD/build/debian/$1 address=https://deb.debian.org/debian/pool/main/$2
  if [[ ! -f $folder/done ]]; then
    mkdir -p "$folder"
    python3 -c 'import sys, urllib.request as u; u.urlretrieve(*sys.argv[1:])' \
      "$address" "$folder/package.deb" || die "Cannot download $address"
    sha256sum --check --status <<<"$3  $folder/package.deb" || die "$folder/package.deb is damaged"
    (cd "$folder" && cmake -E tar xf package.deb && cmake -E tar xf data.tar.*) || exit
    touch "$folder/done"
  fi
  echo "$folder/usr"
}

# Prints the folder of WordNet's files.
wordnet_folder() {
  local usr=/usr
  [[ -d /usr/share/wordnet ]] ||
    usr=$(unpack_from_debian wordnet w/wordnet/wordnet-base_3.0-37_all.deb \
      61060d960f9ada8fa120872312eccd3ecebfbab8c4579e4f5a74e1cf67620752) || exit
  echo "$usr/share/wordnet"
}

# What the tests need besides the environment.
need_conda_test_files() {
  local usr
  usr=$(unpack_from_debian random123 libr/librandom123/librandom123-dev_1.14.0+dfsg-4_all.deb \
    47439c9220098f49684be81f700e328f080e0a7028f6bd704ca47e108dff5b19)
  route_options+=("-DRANDOM123_INCLUDE_DIR=$usr/include")
  TROUPE_WORDNET=$(wordnet_folder)
  export TROUPE_WORDNET
}
