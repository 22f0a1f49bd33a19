#pragma once

#include "fuseline/c_api.h"
#include "fuseline/extension.h"

struct fuseline_extension {
  fuseline::Extension extension;
};
