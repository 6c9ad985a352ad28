#include "model.h"

#include "Vbench.h"
#if VM_TRACE
#include "verilated_vcd_c.h"
static VerilatedVcdC* waves;
#endif

// Verilator's units follow this one. What they run only once is not worth the time to optimise.
#undef VL_ATTR_COLD
#ifdef __clang__
#define VL_ATTR_COLD __attribute__((optnone))
#else
#define VL_ATTR_COLD __attribute__((optimize("O0")))
#endif

static Vbench* bench;

VL_ATTR_COLD Model open_model(int argc, char** argv, const char* waveform) {
  Verilated::commandArgs(argc, argv);
  // Registers start with noise, the same every time, so that a missing reset shows.
  Verilated::randReset(2);
  Verilated::randSeed(1);
  Verilated::traceEverOn(VM_TRACE);
  bench = new Vbench;
#if VM_TRACE
  waves = new VerilatedVcdC;
  bench->trace(waves, 99);
  waves->open(waveform);
#endif
  Model model{{}, &bench->reset, &bench->busy};
#define LINK(n) model.links.push_back({&bench->link##n##_valid, &bench->link##n##_ready, &bench->link##n##_data});
#include "links.inc"
  return model;
}

static void set_clock(uint64_t cycle, bool high) {
  bench->clk = high;
  bench->eval();
#if VM_TRACE
  waves->dump(2 * cycle + high);
#endif
}

void settle(uint64_t cycle) { set_clock(cycle, false); }

void tick(uint64_t cycle) { set_clock(cycle, true); }

void close_model() {
  bench->final();
#if VM_TRACE
  waves->close();
#endif
}
