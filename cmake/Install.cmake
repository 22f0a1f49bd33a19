# What `cmake --install` and pip put in place.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(programs fuseline_cli)
if(TARGET fuseline_server)
  list(APPEND programs fuseline_server)
endif()

if(SKBUILD)
  install(TARGETS ${programs} DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(TARGETS _core LIBRARY DESTINATION fuseline)
  return()
endif()

install(TARGETS ${programs})
install(DIRECTORY include/fuseline TYPE INCLUDE)

set(parts core base kernels ops ops_whole graph import keras passes runtime compiler eager
          eager_whole)
list(TRANSFORM parts PREPEND fuseline_)
set_target_properties(fuseline PROPERTIES EXPORT_NAME fuseline::fuseline)
install(TARGETS fuseline EXPORT fuselineTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS ${parts} EXPORT fuselineTargets ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/fuseline)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/fuseline)
# A later release keeps all that an earlier one had.
write_basic_package_version_file(fuselineConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT fuselineTargets DESTINATION ${package})
install(FILES cmake/Finders.cmake cmake/Hdf5.cmake cmake/LibraryDependencies.cmake
              cmake/fuselineConfig.cmake ${PROJECT_BINARY_DIR}/fuselineConfigVersion.cmake
        DESTINATION ${package})
