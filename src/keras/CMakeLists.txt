fuseline_layer(
  keras
  PUBLIC fuseline::import
  PRIVATE absl::strings PkgConfig::zip plain::protozero simdjson::simdjson)
target_include_directories(fuseline_keras SYSTEM PRIVATE ${hdf5_INCLUDE_DIRS})

# Debian's shared HDF5 brings curl and 12 MB of its libraries, so its static one is linked. That was
# compiled for programs. It also goes into a shared module once all the data that it names is
# private to that module: its own, and the two streams that files/hdf5_walk.cc defines.
find_library(FUSELINE_HDF5_ARCHIVE libhdf5_serial.a)
if(FUSELINE_HDF5_ARCHIVE)
  include(GNUInstallDirs)
  set(name libfuseline_hdf5.a)
  set(archive ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set(installed ${CMAKE_INSTALL_LIBDIR}/fuseline)
  execute_process(
    COMMAND ${CMAKE_OBJCOPY} --preserve-dates --redefine-sym stdout=fuseline_hdf5_stdout
            --redefine-sym stderr=fuseline_hdf5_stderr ${FUSELINE_HDF5_ARCHIVE} ${archive}
    COMMAND_ERROR_IS_FATAL ANY)
  target_link_libraries(fuseline_keras PRIVATE $<BUILD_INTERFACE:${archive}>
                        $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${installed}/${name}> sz z m)
  target_link_options(fuseline_keras INTERFACE LINKER:--exclude-libs,${name})
  if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
    install(FILES ${archive} DESTINATION ${installed})
  endif()
else()
  target_link_libraries(fuseline_keras PRIVATE PkgConfig::hdf5)
endif()
