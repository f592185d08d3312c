# What `cmake --install` installs. Each component but `parquet` is also a Debian package; see packages.cmake.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cellflow)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)

# The libraries are static, so a program must also link their dependencies. The paths in the .pc file are relative to
# that file, so the installation can be moved.
function(cellflow_install_pkg_config name description requires libraries)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE include_dir)
  configure_file(cmake/cellflow.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

install(TARGETS cellflow_state cellflow_trace cellflow_runtime EXPORT cellflow)
install(DIRECTORY state/include/ trace/include/ runtime/include/ TYPE INCLUDE)
cellflow_install_pkg_config(cellflow "${PROJECT_DESCRIPTION}" "tbb sqlite3"
  "-lcellflow_runtime -lcellflow_trace -lcellflow_state -pthread")

if(CELLFLOW_BUILD_WORKFLOW)
  install(TARGETS cellflow_workflow EXPORT cellflow)
  install(DIRECTORY runtime/workflow/include/ TYPE INCLUDE)
  set(libraries "-lcellflow_workflow -lsimdjson -lyaml-cpp -lre2 -lcctz -lutf8proc -lmd -lzstd -lz")
  if(NOT Iconv_IS_BUILT_IN)
    string(APPEND libraries " -liconv")
  endif()
  cellflow_install_pkg_config(cellflow-workflow "Workflow files for cellflow" cellflow "${libraries}")

  install(TARGETS cellflow_command COMPONENT command)
  if(TARGET cellflow_serve)
    install(TARGETS cellflow_serve COMPONENT command)
  endif()
  foreach(part mpi parquet)
    if(TARGET cellflow_${part})
      install(TARGETS cellflow_${part} COMPONENT ${part})
    endif()
  endforeach()
endif()

# The command writes these from its own definitions.
if(CELLFLOW_BUILD_WORKFLOW AND NOT CMAKE_CROSSCOMPILING)
  set(generated ${PROJECT_BINARY_DIR}/share)
  install(CODE "
    function(cellflow_print_to file)
      cmake_path(GET file PARENT_PATH folder)
      file(MAKE_DIRECTORY \"${generated}/\${folder}\")
      execute_process(COMMAND \"$<TARGET_FILE:cellflow_command>\" \${ARGN} OUTPUT_FILE \"${generated}/\${file}\" COMMAND_ERROR_IS_FATAL ANY)
    endfunction()
    cellflow_print_to(cellflow/workflow.schema.json schema)
    cellflow_print_to(bash-completion/completions/cellflow completion bash)
    cellflow_print_to(zsh/${CELLFLOW_ZSH_FOLDER}/_cellflow completion zsh)
    execute_process(COMMAND \"$<TARGET_FILE:cellflow_command>\" man \"${generated}/man/man1\" COMMAND_ERROR_IS_FATAL ANY)"
    COMPONENT command)
  install(DIRECTORY ${generated}/ TYPE DATA COMPONENT command)
  install(FILES README.md TYPE DOC COMPONENT command)
  install(DIRECTORY docs TYPE DOC COMPONENT command)
  install(DIRECTORY examples/workflows DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples COMPONENT command USE_SOURCE_PERMISSIONS)
endif()

install(FILES LICENSE TYPE DOC COMPONENT command)
install(EXPORT cellflow NAMESPACE cellflow:: FILE cellflow-targets.cmake DESTINATION ${package_dir})

configure_file(cmake/cellflow-config.cmake.in cellflow-config.cmake @ONLY)
write_basic_package_version_file(cellflow-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/cellflow-config.cmake ${PROJECT_BINARY_DIR}/cellflow-config-version.cmake
        DESTINATION ${package_dir})
