// What the harness needs of a Verilated design. It is compiled once; model.cpp, for each design.
#pragma once

#include <cstdint>
#include <vector>

struct Wires {
  uint8_t* valid;
  uint8_t* ready;
  void* data;  // lowest byte first
};

struct Model {
  std::vector<Wires> links;
  uint8_t* reset;
  const uint8_t* busy;
};

Model open_model(int argc, char** argv, const char* waveform);
void settle(uint64_t cycle);  // the clock falls, and the inputs take effect
void tick(uint64_t cycle);    // the clock rises
void close_model();
