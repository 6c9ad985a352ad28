// Drives a Verilated design cycle by cycle, and watches every link. harness.py is the other end.
//
// Usage: simulator FOLDER WAVEFORM [+FIFO=DEPTH]...
// FOLDER holds the job and <link>.in; <link>.out and <link>.times are written there. The lines that
// start with @ are for harness.py, which answers each "@frame" with "more" or "stop".
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <random>
#include <string>

#include "model.h"

namespace {

constexpr int64_t kResetCycles = 2;
constexpr int64_t kProgressCycles = 1 << 14;

struct Link {
  Wires wires;
  int64_t beats, bytes;  // of a frame, and of a beat
  bool is_input, is_output, is_kept;
  int64_t count = 0, left_in_frame = 0, first_cycle = -1, paused_until = 0;
  int64_t valid_since = -1, ready_since = -1;
  std::vector<int64_t> frame_ends, times;
  std::string data;
};

struct Fifo {
  size_t in, out;
  int64_t peak = 0;
};

template <typename Container>
void save(const std::string& path, const Container& items) {
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(items[0]));
  if (file.flush()) return;
  std::cout << "%Error: cannot write " << path << std::endl;
  std::exit(1);
}

class Harness {
 public:
  Harness(const Model& model, const std::string& folder) : model_(model), folder_(folder) {
    std::ifstream job(folder + "/job");
    int64_t seed;
    job >> frames_ >> frames_expected_ >> frames_fed_ >> patience_ >> stalls_ >> seed >> traces_;
    random_.seed(seed);
    for (const Wires& wires : model.links) {
      Link link;
      link.wires = wires;
      job >> link.beats >> link.bytes >> link.is_input >> link.is_output >> link.is_kept;
      link.left_in_frame = link.beats;
      if (link.is_input) {
        std::ifstream file(path(links_.size(), ".in"), std::ios::binary);
        link.data.assign(std::istreambuf_iterator<char>(file), {});
      }
      if (link.is_input || link.is_output) ports_.push_back(links_.size());
      links_.push_back(link);
    }
    for (Fifo fifo; job >> fifo.in >> fifo.out;) fifos_.push_back(fifo);
  }

  void run() {
    reset();
    const char* ending = nullptr;
    for (int64_t quiet = 0; !ending; ++cycle_) {
      const bool paused = drive();
      settle(kResetCycles + cycle_);
      quiet = watch() || paused ? 0 : quiet + 1;
      // With no handshake and no layer at work, no register changes: every later cycle is this one.
      if (quiet && !*model_.busy) ending = "deadlock";
      else if (quiet > patience_) ending = "spinning";
      else if (overrun_) ending = "overrun";
      else if (!report_frames()) ending = "done";
      else tick(kResetCycles + cycle_);
      if (cycle_ % kProgressCycles == 0) report_progress();
    }
    finish(ending);
  }

 private:
  std::string path(size_t link, const char* suffix) const {
    return folder_ + "/" + std::to_string(link) + suffix;
  }

  void reset() {
    for (size_t port : ports_) *(links_[port].is_input ? links_[port].wires.valid : links_[port].wires.ready) = 0;
    *model_.reset = 1;
    for (int64_t cycle = 0; cycle < kResetCycles; ++cycle) {
      settle(cycle);
      tick(cycle);
    }
    *model_.reset = 0;
  }

  // Offers the next input beats and accepts outputs. Says whether any port is held back.
  bool drive() {
    bool any_paused = false;
    for (size_t port : ports_) {
      Link& link = links_[port];
      const bool paused = cycle_ < link.paused_until;
      any_paused |= paused;
      if (link.is_output) {
        *link.wires.ready = !paused;
        continue;
      }
      *link.wires.valid = !paused && link.count < frames_fed_ * link.beats;
      if (*link.wires.valid) {
        std::memcpy(link.wires.data, &link.data[link.count * link.bytes % link.data.size()], link.bytes);
      } else {
        std::memset(link.wires.data, int(cycle_), link.bytes);
      }
    }
    return any_paused;
  }

  // Says whether any beat crosses a link in this cycle.
  bool watch() {
    bool moved = false;
    for (Link& link : links_) {
      if (traces_) trace(link);
      if (!(*link.wires.valid & *link.wires.ready)) continue;
      moved = true;
      count_beat(link);
    }
    for (Fifo& fifo : fifos_) {
      const Link& in = links_[fifo.in];
      fifo.peak = std::max(fifo.peak, std::min(in.count, frames_ * in.beats) - links_[fifo.out].count);
    }
    return moved;
  }

  void trace(Link& link) {
    if (*link.wires.valid && link.valid_since < 0) link.valid_since = cycle_;
    if (*link.wires.ready && link.ready_since < 0) link.ready_since = cycle_;
    if (!(*link.wires.valid & *link.wires.ready)) return;
    if (link.count < frames_ * link.beats) link.times.insert(link.times.end(), {link.valid_since, link.ready_since, cycle_});
    link.valid_since = link.ready_since = -1;
  }

  void count_beat(Link& link) {
    if (link.count == 0) link.first_cycle = cycle_;
    if (link.is_kept && link.count < frames_ * link.beats) link.data.append(static_cast<const char*>(link.wires.data), link.bytes);
    if (stalls_ && (link.is_input || link.is_output)) link.paused_until = cycle_ + 1 + pause(link.count);
    overrun_ |= ++link.count > frames_fed_ * link.beats;
    if (--link.left_in_frame) return;
    link.left_in_frame = link.beats;
    link.frame_ends.push_back(cycle_);
    frame_ended_ = true;
  }

  // Runs of short pauses alternate with runs at full rate; a rare long pause fills or drains all.
  int64_t pause(int64_t beat) {
    const uint64_t draw = random_();
    if (draw % 61 == 0) return draw >> 8 & 63;
    return beat / 13 % 3 == 2 || draw >> 8 & 1 ? 0 : draw >> 16 & 7;
  }

  // Reports each frame that has now crossed every link. Says whether to go on.
  bool report_frames() {
    if (!frame_ended_) return true;
    frame_ended_ = false;
    auto has_ended = [&](const Link& link) { return link.frame_ends.size() > frames_done_; };
    for (std::string answer; std::all_of(links_.begin(), links_.end(), has_ended); ++frames_done_) {
      std::cout << "@frame";
      for (const Link& link : links_) std::cout << ' ' << link.frame_ends[frames_done_];
      std::cout << std::endl;
      if (!(std::cin >> answer) || answer != "more") return false;
    }
    return true;
  }

  void report_progress() const {
    int64_t beats = 0;
    for (const Link& link : links_) beats += std::min(link.count, frames_expected_ * link.beats);
    std::cout << "@progress " << beats << std::endl;
  }

  void finish(const char* ending) const {
    report_progress();
    for (size_t index = 0; index < links_.size(); ++index) {
      const Link& link = links_[index];
      if (link.is_kept) save(path(index, ".out"), link.data);
      if (traces_) save(path(index, ".times"), link.times);
      std::cout << "@link " << link.count << ' ' << link.first_cycle << ' ' << int(*link.wires.valid)
                << ' ' << int(*link.wires.ready) << '\n';
    }
    for (const Fifo& fifo : fifos_) std::cout << "@peak " << fifo.peak << '\n';
    std::cout << '@' << ending << ' ' << cycle_ - 1 << std::endl;
  }

  const Model model_;
  const std::string folder_;
  int64_t frames_ = 0;      // those that are recorded
  int64_t frames_expected_ = 0;  // those that count as progress
  int64_t frames_fed_ = 0;  // the input repeats up to this many
  int64_t patience_ = 0;    // no sound layer works for longer without a handshake
  bool stalls_ = false, traces_ = false, frame_ended_ = false, overrun_ = false;
  std::vector<Link> links_;
  std::vector<size_t> ports_;
  std::vector<Fifo> fifos_;
  std::mt19937_64 random_;
  int64_t cycle_ = 0;
  size_t frames_done_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  Harness(open_model(argc, argv, argv[2]), argv[1]).run();
  close_model();
}
