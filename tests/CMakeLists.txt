add_subdirectory(runtime)
if(INGOT_BUILD_COMPILER)
  add_subdirectory(cli)
endif()
