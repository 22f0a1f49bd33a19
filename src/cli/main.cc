#include "cli/command.h"

int main(int argc, char** argv) { return fuseline_command(argc, argv); }
