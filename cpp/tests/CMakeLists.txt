# Headers only, so the host's copy also serves a cross-build.
find_path(DOCTEST_DIR doctest.h PATHS /usr/include PATH_SUFFIXES doctest REQUIRED
  NO_CMAKE_FIND_ROOT_PATH)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
# Only the "threads" suite has work for ThreadSanitizer, and the other tests are slow to compile.
foreach(source ${test_sources})
  file(STRINGS ${source} threaded REGEX "\"threads\"")
  if(TFRIO_SANITIZE STREQUAL thread AND source MATCHES "_test.cpp$" AND NOT threaded)
    list(REMOVE_ITEM test_sources ${source})
  endif()
endforeach()
add_executable(core_tests ${test_sources})
target_include_directories(core_tests SYSTEM PRIVATE ${DOCTEST_DIR})
target_compile_definitions(core_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(core_tests PRIVATE tfrio_core)
# Optimizing the tests themselves costs more time than it saves, but for the exhaustive ones.
target_compile_options(core_tests PRIVATE -O0 -g1)
set_source_files_properties(crc32c_test.cpp varint_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
add_test(NAME core COMMAND core_tests)
