# Everything needed to build sgdcast without Debian or root. See docs/cpp.md.
name: sgdcast
channels:
  - conda-forge
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake >=3.22
  - ninja
  - sundials >=7
  - hdf5 * nompi*
  - eigen
  - libboost-devel
  - nlopt
  - fmt
  - tomlplusplus
  - cli11
  - nlohmann_json
  - icu
  - libmagic
  - libpng
  - libarchive
  - zlib
  - libsndfile
  - doctest
  - openmpi
  - python >=3.10
  - pip
  - scikit-build-core
  - pybind11
  - numpy
  - xarray
