// The files that come with the program, found from its own place so that an install can be moved.
#pragma once

#include <filesystem>

namespace streamproof::cli {

// Each throws an InputError if the install has lost the folder.
std::filesystem::path catalogue_folder();
std::filesystem::path recorder_startup_folder();  // its sitecustomize.py starts the recorder
std::filesystem::path virtual_gpu_library();

}  // namespace streamproof::cli
