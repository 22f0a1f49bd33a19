#include "fuseline/c_api.h"

int32_t fuseline_api_version() { return FUSELINE_API_VERSION; }

const char* fuseline_version() { return FUSELINE_VERSION; }
