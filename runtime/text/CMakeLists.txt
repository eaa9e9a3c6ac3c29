# The text library: the operators that read or make strings. It is no part of the runtime's library. The compiler
# carries this archive, and links what a model calls into that model's own library.
find_library(INGOT_RE2_SHARED_LIBRARY libre2.so REQUIRED)

add_library(ingot_re2 MODULE re2/wrapper.cpp)
target_link_libraries(ingot_re2 PRIVATE ${INGOT_RE2_SHARED_LIBRARY})
# re2/loader.cpp finds it by this name.
target_link_options(ingot_re2 PRIVATE -s LINKER:-soname,libingot_re2.so.1)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_text STATIC ${sources} re2/loader.cpp)
target_include_directories(ingot_text PRIVATE ../include)
target_include_directories(ingot_text SYSTEM PRIVATE ${INGOT_DLPACK_INCLUDE_DIR} ${INGOT_ICU_INCLUDE_DIR})
ingot_embed(ingot_text ingot_re2_image ${INGOT_RE2_SHARED_LIBRARY})
ingot_embed(ingot_text ingot_re2_wrapper_image $<TARGET_FILE:ingot_re2>)

foreach(target ingot_re2 ingot_text)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  # Whatever this build's flags, a model's library gets plain machine code that needs only the system's libraries.
  target_compile_options(${target} PRIVATE -g0 -fno-lto -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
endforeach()
