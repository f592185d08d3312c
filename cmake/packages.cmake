# The Debian packages that `./dev package` makes with CPack.
set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL command library)
if(TARGET cellflow_mpi)
  list(APPEND CPACK_COMPONENTS_ALL mpi)
endif()
set(CPACK_PACKAGE_CONTACT "The cellflow developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# libcurl is loaded only when a workflow needs it, so dpkg-shlibdeps does not see it.
set(CPACK_DEBIAN_COMMAND_PACKAGE_NAME cellflow)
set(CPACK_DEBIAN_COMMAND_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_COMMAND_DESCRIPTION "The command that runs workflow files over records, or behind HTTP.")
set(CPACK_DEBIAN_COMMAND_PACKAGE_DEPENDS "libcurl4, tzdata")
set(CPACK_DEBIAN_COMMAND_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_COMMAND_PACKAGE_SUGGESTS python3)

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libcellflow-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The C++ headers and static libraries.")
string(JOIN ", " CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS "cellflow (= ${PROJECT_VERSION})" libtbb-dev libsqlite3-dev
  libsimdjson-dev libyaml-cpp-dev libre2-dev libcctz-dev libutf8proc-dev libmd-dev libzstd-dev zlib1g-dev)

set(CPACK_DEBIAN_MPI_PACKAGE_NAME cellflow-mpi)
set(CPACK_DEBIAN_MPI_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_MPI_DESCRIPTION "The command that runs one batch across the ranks of an MPI job.")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "cellflow (= ${PROJECT_VERSION}), openmpi-bin")

include(CPack)
