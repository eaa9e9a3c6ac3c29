file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(cli_tests ${sources})
target_link_libraries(cli_tests PRIVATE fixture_pair ingot_cli)
add_test(NAME cli COMMAND cli_tests)
