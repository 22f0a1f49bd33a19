#pragma once

#include <string_view>

#include "keras/config.h"
#include "keras/release.h"

// Earlier releases' names for classes and settings.
namespace fuseline::keras {

std::string_view current_class_name(std::string_view saved);
void use_current_names(Config& config, std::string_view class_name, const Release& release);

}  // namespace fuseline::keras
