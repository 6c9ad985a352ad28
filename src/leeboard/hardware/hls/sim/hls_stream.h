// Vitis's `hls::stream`, for simulation alone: an unbounded queue that stops the program when it
// is read while empty, or destroyed with beats in it. If LEEBOARD_TAPS is set, each stream
// appends its beats to the file `<name>.tap`.
#pragma once

#include <string.h>

#include "fault.h"

namespace sim {

// What does not depend on a beat's type, so that it is compiled once.
class Queue {
    const char *name, *file;
    int line;

protected:
    char *begin = nullptr, *head = nullptr, *tail = nullptr, *end = nullptr;

    Queue(const char *name, const char *file, int line) : name(name), file(file), line(line) {}
    Queue(const Queue &) = delete;

    __attribute__((noinline)) ~Queue() {
        if (head != tail) fault(name, "beats were left in the stream", file, line);
    }

    [[noreturn]] void underflow(const char *reader_file, int reader_line) const {
        fault(name, "the stream was read while empty", reader_file, reader_line);
    }

    __attribute__((noinline)) void grow(size_t beat_size) {
        const size_t read = head - begin, written = tail - begin;
        const size_t capacity = 2 * written + 64 * beat_size;
        begin = static_cast<char *>(realloc(begin, capacity));
        if (!begin) fault(name, "the simulator ran out of memory", file, line);
        head = begin + read;
        tail = begin + written;
        end = begin + capacity;
    }

    // Layers run one after another, so a stream drains once a frame.
    __attribute__((noinline)) void release() {
        static const bool tapped = getenv("LEEBOARD_TAPS");
        if (tapped) {
            char path[256];
            snprintf(path, sizeof path, "%s.tap", name);
            FILE *tap = fopen(path, "ab");
            if (!tap || !fwrite(begin, tail - begin, 1, tap) || fclose(tap)) {
                perror(path);
                _Exit(2);
            }
        }
        free(begin);
        begin = head = tail = end = nullptr;
    }

public:
    bool empty() const { return head == tail; }
    bool full() const { return false; }
};

}  // namespace sim

namespace hls {

template <class T>
class stream : public sim::Queue {
public:
    stream(const char *name = "stream", const char *file = __builtin_FILE(),
           int line = __builtin_LINE())
        : Queue(name, file, line) {}

    void write(const T &beat) {
        if (tail == end) grow(sizeof(T));
        memcpy(tail, &beat, sizeof(T));
        tail += sizeof(T);
    }

    T read(const char *file = __builtin_FILE(), int line = __builtin_LINE()) {
        if (empty()) underflow(file, line);
        T beat;
        memcpy(static_cast<void *>(&beat), head, sizeof(T));
        head += sizeof(T);
        if (empty()) release();
        return beat;
    }
};

}  // namespace hls
