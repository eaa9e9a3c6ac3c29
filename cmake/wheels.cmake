# The built files of the Python package, laid out as in site-packages. Only a wheel's build installs these components.

# A wheel cannot hold symbolic links, so the library has one name.
install(FILES $<TARGET_FILE:ingot_runtime> DESTINATION ingot RENAME libingot_runtime.so
  COMPONENT wheel_runtime EXCLUDE_FROM_ALL)
install(TARGETS ingot_python DESTINATION ingot COMPONENT wheel_runtime EXCLUDE_FROM_ALL)
if(INGOT_BUILD_COMPILER)
  install(TARGETS ingot DESTINATION ingot/compiler/bin COMPONENT wheel_compiler EXCLUDE_FROM_ALL)
endif()
