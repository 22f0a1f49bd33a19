#pragma once

#include <span>
#include <string>

#include "serving/request.h"
#include "serving/servable.h"

// A serialized GetModelMetadataResponse and GetModelStatusResponse.
namespace fuseline::serving {

std::string metadata_reply(const Servable& servable);
std::string status_reply(std::span<const VersionStatus> versions);

}  // namespace fuseline::serving
