streamproof_layer(model USES support LINKS Boost::headers yaml-cpp::yaml-cpp)
