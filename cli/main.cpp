#include "command_line.h"

int main(int argc, char** argv) { return linnet::cli::run_program({argv + 1, argv + argc}); }
