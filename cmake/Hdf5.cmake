# Makes the target plain::hdf5.
#
# Debian's shared HDF5 brings curl and all that it needs, so its static one is linked. That was
# compiled for programs. It also goes into a shared module once all the data that it names is private
# to that module: its own, and two streams, which src/keras/files/hdf5_walk.cc defines.
fuseline_find_module(hdf5 hdf5 libhdf5-dev)
find_library(FUSELINE_HDF5_ARCHIVE libhdf5_serial.a)

if(hdf5_FOUND AND NOT TARGET plain::hdf5)
  add_library(plain::hdf5 INTERFACE IMPORTED)
  target_include_directories(plain::hdf5 INTERFACE ${hdf5_INCLUDE_DIRS})
  if(FUSELINE_HDF5_ARCHIVE)
    set(fuseline_hdf5 ${CMAKE_CURRENT_BINARY_DIR}/libfuseline_hdf5.a)
    execute_process(
      COMMAND ${CMAKE_OBJCOPY} --preserve-dates --redefine-sym stdout=fuseline_hdf5_stdout
              --redefine-sym stderr=fuseline_hdf5_stderr ${FUSELINE_HDF5_ARCHIVE} ${fuseline_hdf5}
      COMMAND_ERROR_IS_FATAL ANY)
    target_link_libraries(plain::hdf5 INTERFACE ${fuseline_hdf5} sz z m)
    target_link_options(plain::hdf5 INTERFACE LINKER:--exclude-libs,libfuseline_hdf5.a)
  else()
    target_link_libraries(plain::hdf5 INTERFACE PkgConfig::hdf5)
  endif()
endif()
