// The far end of the shell's serial line, bit by bit: "send BYTES", "receive CYCLES", "run CYCLES".
#include <deque>

#include "commands.h"

static Vshell* shell;
static std::deque<bool> levels;  // still to be sent, one for each bit's time
static Bytes received;
static uint64_t last_heard;

static void tick() {
  if (cycle % CYCLES_PER_BIT == 0) {
    shell->rx = levels.empty() || levels.front();
    if (!levels.empty()) levels.pop_front();
  }
  settle(*shell);
  rise(*shell);

  static int elapsed = -1, word;  // cycles since a start bit began
  if (elapsed < 0 && shell->tx) return;
  last_heard = cycle;
  if (++elapsed % CYCLES_PER_BIT != CYCLES_PER_BIT / 2) return;
  word = word >> 1 | shell->tx << 9;
  if (elapsed / CYCLES_PER_BIT == 9) {
    if (shell->tx) received += char(word >> 1);
    elapsed = -1;
  }
}

int main() {
  shell = new_shell();
  shell->rx = 1;
  reset(*shell);
  return serve([](const std::string& command) -> std::string {
    if (command == "send") {
      for (unsigned char byte : bytes())
        for (int bit = 0; bit < 10; bit++) levels.push_back((0x200 | byte << 1) >> bit & 1);
      return "";
    }
    const bool receiving = command == "receive";
    for (const uint64_t end = cycle + number(); cycle < end; tick())
      if (receiving && !received.empty() && cycle > last_heard + 4 * CYCLES_PER_BIT) break;
    if (!receiving) return "";
    const std::string text = hex(received);
    received.clear();
    return text;
  });
}
