// A processor and a memory around the shell: "read REGISTER", "write REGISTER VALUE",
// "store ADDRESS BYTES", "load ADDRESS COUNT", "run CYCLES". The memory moves a word a cycle each way,
// and answers DECERR beyond what has been stored.
#include <cstring>
#include <deque>

#include "commands.h"

struct Burst {
  uint64_t id, address, words, due;
  bool failed;
};

constexpr uint64_t LATENCY = 24, WORD = sizeof(Vshell::m_axi_rdata);
constexpr int DECERR = 3;

static Vshell* shell;
static Bytes memory;
static std::deque<Burst> reads, writes, responses;

static bool is_mapped(const Burst& burst) { return burst.address + WORD <= memory.size(); }
static bool is_due(const std::deque<Burst>& bursts) { return !bursts.empty() && bursts.front().due <= cycle; }

static void offer() {
  Vshell& s = *shell;
  s.m_axi_arready = s.m_axi_awready = 1;
  s.m_axi_wready = !writes.empty();
  if ((s.m_axi_rvalid = is_due(reads))) {
    const Burst& burst = reads.front();
    s.m_axi_rid = burst.id;
    s.m_axi_rlast = burst.words == 1;
    s.m_axi_rresp = is_mapped(burst) ? 0 : DECERR;
    if (is_mapped(burst)) std::memcpy(&s.m_axi_rdata, &memory[burst.address], WORD);
  }
  if ((s.m_axi_bvalid = is_due(responses))) {
    s.m_axi_bid = responses.front().id;
    s.m_axi_bresp = responses.front().failed ? DECERR : 0;
  }
}

static void transfer() {
  Vshell& s = *shell;
  if (s.m_axi_rvalid && s.m_axi_rready) {
    reads.front().address += WORD;
    if (!--reads.front().words) reads.pop_front();
  }
  if (s.m_axi_bvalid && s.m_axi_bready) responses.pop_front();
  if (s.m_axi_wvalid && s.m_axi_wready) {
    Burst& burst = writes.front();
    burst.failed |= !is_mapped(burst);
    for (uint64_t n = 0; n < WORD && !burst.failed; n++)
      if (s.m_axi_wstrb >> n & 1) memory[burst.address + n] = reinterpret_cast<const char*>(&s.m_axi_wdata)[n];
    burst.address += WORD;
    burst.due = cycle + LATENCY;
    if (!--burst.words) responses.push_back(burst), writes.pop_front();
  }
  if (s.m_axi_arvalid) reads.push_back({s.m_axi_arid, s.m_axi_araddr, s.m_axi_arlen + 1u, cycle + LATENCY});
  if (s.m_axi_awvalid) writes.push_back({s.m_axi_awid, s.m_axi_awaddr, s.m_axi_awlen + 1u});
}

// One cycle. A request of the processor's is withdrawn once it has been taken.
static void tick() {
  Vshell& s = *shell;
  offer();
  settle(s);
  transfer();
  const bool address_taken = s.s_axi_control_awready, data_taken = s.s_axi_control_wready;
  const bool read_taken = s.s_axi_control_arready;
  rise(s);
  if (address_taken) s.s_axi_control_awvalid = 0;
  if (data_taken) s.s_axi_control_wvalid = 0;
  if (read_taken) s.s_axi_control_arvalid = 0;
}

static void await_response(const uint8_t& valid) {
  for (int waited = 0; tick(), !valid; waited++)
    if (waited == 1000) std::cout << "the shell's registers do not answer" << std::endl, std::exit(1);
}

int main() {
  shell = new_shell();
  Vshell& s = *shell;
  s.s_axi_control_awvalid = s.s_axi_control_wvalid = s.s_axi_control_arvalid = 0;
  s.s_axi_control_bready = s.s_axi_control_rready = 1;
  s.s_axi_control_wstrb = 15;
  offer();
  reset(s);
  return serve([&s](const std::string& command) -> std::string {
    const uint64_t first = number();
    if (command == "load") return hex(memory.substr(first, number()));
    if (command == "store") {
      const Bytes data = bytes();
      memory.resize(std::max<size_t>(memory.size(), (first + data.size() + WORD - 1) / WORD * WORD));
      memory.replace(first, data.size(), data);
    } else if (command == "write") {
      s.s_axi_control_awaddr = first;
      s.s_axi_control_wdata = number();
      s.s_axi_control_awvalid = s.s_axi_control_wvalid = 1;
      await_response(s.s_axi_control_bvalid);
      tick();
    } else if (command == "read") {
      s.s_axi_control_araddr = first;
      s.s_axi_control_arvalid = 1;
      await_response(s.s_axi_control_rvalid);
      const uint32_t value = s.s_axi_control_rdata;
      tick();
      return std::to_string(value);
    } else {
      for (uint64_t n = 0; n < first; n++) tick();
    }
    return "";
  });
}
