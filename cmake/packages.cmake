# The Debian packages that `cpack` writes, one for each component of install.cmake.
get_target_property(soversion ingot_runtime SOVERSION)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Ingot maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Ahead-of-time compiler for ONNX models")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/package_permissions.cmake)
set(CPACK_DEB_COMPONENT_INSTALL ON)
get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS) # those so far, and not the wheels'
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_COMPILER_PACKAGE_NAME ingot)
set(CPACK_DEBIAN_COMPILER_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_COMPILER_PACKAGE_SUGGESTS "libingot-runtime-dev, graphviz")
set(CPACK_DEBIAN_COMPILER_DESCRIPTION "The ingot command, which compiles, runs, times and verifies models.")

set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME libingot-runtime${soversion})
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The shared library that runs compiled models.")
# The ABI only grows, so a program needs the version that it was built against, or a later one.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME libingot-runtime-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS
  "${CPACK_DEBIAN_RUNTIME_PACKAGE_NAME} (= ${PROJECT_VERSION}), libdlpack-dev")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SUGGESTS ingot)
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION "The runtime's headers, static library, and files for CMake and pkg-config.")

# Installs the licences of the Debian packages whose code is linked statically or included from headers.
function(install_licences component)
  string(TOUPPER CPACK_DEBIAN_${component}_PACKAGE_NAME name)
  foreach(package ${ARGN})
    install(FILES /usr/share/doc/${package}/copyright RENAME ${package}.txt
      DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/${${name}}/licences COMPONENT ${component} OPTIONAL)
  endforeach()
endfunction()

install_licences(runtime nlohmann-json3-dev rapidjson-dev libdlpack-dev libxxhash-dev)
if(INGOT_BUILD_COMPILER)
  install_licences(compiler llvm-19-dev liblld-19-dev libcli11-dev nlohmann-json3-dev libdlpack-dev
    libxxhash-dev libspdlog-dev libicu-dev libre2-dev rapidjson-dev)
endif()

include(CPack)
