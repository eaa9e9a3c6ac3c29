# What `cmake --install` lays out, in the components of docs/reference/install.md.
# The tree works wherever it is moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(generated ${PROJECT_BINARY_DIR}/cmake)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Ingot)

install(TARGETS ingot_runtime ingot_runtime_static EXPORT IngotTargets
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
  ARCHIVE COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# Those that are left out are code that the compiler shares with the runtime.
install(DIRECTORY runtime/include/ingot TYPE INCLUDE COMPONENT development FILES_MATCHING PATTERN *.h PATTERN ingot.hpp)

install(EXPORT IngotTargets NAMESPACE Ingot:: DESTINATION ${package_dir} COMPONENT development)
configure_package_config_file(cmake/IngotConfig.cmake.in ${generated}/IngotConfig.cmake
  INSTALL_DESTINATION ${package_dir}
  PATH_VARS CMAKE_INSTALL_BINDIR
  NO_SET_AND_CHECK_MACRO)
# A build for a microcontroller needs the compiler too, so only the runtime's part checks the architecture.
write_basic_package_version_file(${generated}/IngotConfigVersion.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES ${generated}/IngotConfig.cmake ${generated}/IngotConfigVersion.cmake cmake/IngotAddModel.cmake
  DESTINATION ${package_dir} COMPONENT development)

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ingot.pc.in ${generated}/ingot.pc @ONLY)
install(FILES ${generated}/ingot.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)

if(INGOT_BUILD_COMPILER)
  install(TARGETS ingot COMPONENT compiler)
  install(DIRECTORY schemas DESTINATION ${CMAKE_INSTALL_DATADIR}/ingot COMPONENT compiler)
  install(PROGRAMS samples/check_model.sh DESTINATION ${CMAKE_INSTALL_DATADIR}/ingot COMPONENT compiler)
  install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/ingot COMPONENT compiler)
endif()

# The compiler writes its own completions, so it has to run here.
if(INGOT_BUILD_COMPILER AND NOT CMAKE_CROSSCOMPILING)
  set(bash_completion bash-completion/completions/ingot)
  set(fish_completion fish/vendor_completions.d/ingot.fish)
  set(zsh_completion zsh/site-functions/_ingot)
  if(CMAKE_INSTALL_PREFIX STREQUAL "/usr" AND EXISTS /etc/debian_version)
    set(zsh_completion zsh/vendor-completions/_ingot)
  endif()
  foreach(shell bash fish zsh)
    set(script ${generated}/completion.${shell})
    add_custom_command(OUTPUT ${script} COMMAND ingot completion ${shell} > ${script} DEPENDS ingot VERBATIM)
    add_custom_target(ingot_${shell}_completion ALL DEPENDS ${script})
    cmake_path(GET ${shell}_completion PARENT_PATH folder)
    cmake_path(GET ${shell}_completion FILENAME name)
    install(FILES ${script} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder} RENAME ${name} COMPONENT compiler)
  endforeach()
endif()
