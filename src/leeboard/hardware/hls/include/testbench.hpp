// Files of beats for the testbench: each beat is whole bytes, lowest byte first.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "elements.hpp"

namespace leeboard {

class BeatFile {
    const char *path;
    FILE *file;

    [[noreturn]] void fail(const char *problem) const {
        fprintf(stderr, "%s: %s\n", path, problem);
        exit(2);
    }

public:
    BeatFile(const char *path, const char *mode) : path(path), file(fopen(path, mode)) {
        if (!file) fail("cannot be opened");
    }
    BeatFile(const BeatFile &) = delete;
    ~BeatFile() {
        if (fclose(file)) fail("cannot be written");
    }

    bool at_end() { return ungetc(getc(file), file) == EOF; }

    template <int WIDTH>
    void feed(hls::stream<ap_uint<WIDTH>> &port, unsigned beats) {
        unsigned char bytes[WIDTH / 8];
        for (unsigned n = 0; n < beats; n++) {
            if (!fread(bytes, sizeof bytes, 1, file)) fail("ends in the middle of a frame");
            ap_uint<WIDTH> beat = 0;
            for (unsigned i = 0; i < sizeof bytes; i++) set_lane<UInt<8>>(beat, i, bytes[i]);
            port.write(beat);
        }
    }

    template <int WIDTH>
    void drain(hls::stream<ap_uint<WIDTH>> &port) {
        unsigned char bytes[WIDTH / 8];
        while (!port.empty()) {
            const ap_uint<WIDTH> beat = port.read();
            for (unsigned i = 0; i < sizeof bytes; i++) bytes[i] = get_lane<UInt<8>>(beat, i);
            if (!fwrite(bytes, sizeof bytes, 1, file)) fail("cannot be written");
        }
    }
};

}  // namespace leeboard
