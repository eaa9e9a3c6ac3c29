file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(compiler_tests ${sources})
target_link_libraries(compiler_tests PRIVATE fixture_pair ingot_compiler)
add_test(NAME compiler COMMAND compiler_tests)
