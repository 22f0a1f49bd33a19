# What `cmake --install` puts in place. pip puts the same inside the Python package.
include(CMakePackageConfigHelpers)

if(SKBUILD)
  set(CMAKE_INSTALL_BINDIR fuseline/bin)
  set(CMAKE_INSTALL_INCLUDEDIR fuseline/include)
  set(CMAKE_INSTALL_LIBDIR fuseline/lib)
endif()
include(GNUInstallDirs)

set(programs fuseline_cli)
if(TARGET fuseline_server)
  list(APPEND programs fuseline_server)
endif()
file(RELATIVE_PATH library_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(${programs} PROPERTIES INSTALL_RPATH $ORIGIN/${library_from_programs})
install(TARGETS ${programs})

install(DIRECTORY include/fuseline TYPE INCLUDE)
install(TARGETS fuseline EXPORT fuselineConfig INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/fuseline)
install(EXPORT fuselineConfig NAMESPACE fuseline:: DESTINATION ${package})
# A later release keeps all that an earlier one had.
write_basic_package_version_file(fuselineConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/fuselineConfigVersion.cmake DESTINATION ${package})

file(RELATIVE_PATH headers_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/fuseline.pc.in fuseline.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/fuseline.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(SKBUILD)
  set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  install(TARGETS _core LIBRARY DESTINATION fuseline)
  set_target_properties(fuseline_command PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS fuseline_command LIBRARY DESTINATION fuseline/lib)
  foreach(program ${programs})
    get_target_property(name ${program} OUTPUT_NAME)
    configure_file(cmake/launcher.py.in launchers/${name} @ONLY)
    install(PROGRAMS ${PROJECT_BINARY_DIR}/launchers/${name} DESTINATION ${SKBUILD_SCRIPTS_DIR})
  endforeach()
endif()
