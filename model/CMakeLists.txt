streamproof_layer(model USES support LINKS Boost::headers yaml-cpp::yaml-cpp)

option(STREAMPROOF_VERIFY "Verify each schedule as it is made; sanitized builds always do" OFF)
if(STREAMPROOF_VERIFY OR STREAMPROOF_SANITIZE OR STREAMPROOF_FUZZ)
  target_compile_definitions(model PRIVATE STREAMPROOF_VERIFY)
endif()
