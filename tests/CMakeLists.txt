find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${sources})
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE intake ledger report executors_emr executors_slurm
                                         GTest::gmock GTest::gtest_main)

add_executable(s3_store_tests aws/s3_store_test.cpp)
target_compile_options(s3_store_tests PRIVATE -O0)
target_link_libraries(s3_store_tests PRIVATE store GTest::gmock GTest::gtest_main)
