include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cellflow)

install(TARGETS cellflow_state cellflow_trace cellflow_runtime EXPORT cellflow)
install(DIRECTORY state/include/ trace/include/ runtime/include/ TYPE INCLUDE)
if(CELLFLOW_BUILD_WORKFLOW)
  install(TARGETS cellflow_workflow EXPORT cellflow)
  install(TARGETS cellflow_command)
  foreach(program cellflow_mpi cellflow_parquet cellflow_serve)
    if(TARGET ${program})
      install(TARGETS ${program})
    endif()
  endforeach()
  install(DIRECTORY runtime/workflow/include/ TYPE INCLUDE)
endif()
install(FILES LICENSE TYPE DOC)
install(EXPORT cellflow NAMESPACE cellflow:: FILE cellflow-targets.cmake DESTINATION ${package_dir})

configure_file(cmake/cellflow-config.cmake.in cellflow-config.cmake @ONLY)
write_basic_package_version_file(cellflow-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/cellflow-config.cmake ${PROJECT_BINARY_DIR}/cellflow-config-version.cmake
        DESTINATION ${package_dir})
