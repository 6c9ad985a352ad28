// What the simulators of both shells share. Each line of standard input is a command, and each is
// answered by a line with "@", the cycle, and any result. Bytes are in hexadecimal.
#pragma once

#include <cstdint>
#include <iostream>
#include <string>

#include "Vshell.h"

using Bytes = std::string;

static uint64_t cycle;

static uint64_t number() {
  uint64_t value = 0;
  std::cin >> value;
  return value;
}

static Bytes bytes() {
  std::string text;
  std::cin >> text;
  auto digit = [](char c) { return c <= '9' ? c - '0' : c - 'a' + 10; };
  Bytes data;
  for (size_t n = 0; n + 1 < text.size(); n += 2) data += char(digit(text[n]) << 4 | digit(text[n + 1]));
  return data;
}

static std::string hex(const Bytes& data) {
  std::string text;
  for (unsigned char byte : data) (text += "0123456789abcdef"[byte >> 4]) += "0123456789abcdef"[byte & 15];
  return text;
}

static Vshell* new_shell() {
  // Registers start with noise, the same every time, so that a missing reset shows.
  Verilated::randReset(2);
  Verilated::randSeed(1);
  return new Vshell;
}

// The clock falls, and the inputs take effect.
static void settle(Vshell& shell) {
  shell.ap_clk = 0;
  shell.eval();
}

static void rise(Vshell& shell) {
  shell.ap_clk = 1;
  shell.eval();
  cycle++;
}

static void reset(Vshell& shell) {
  shell.ap_rst_n = 0;
  for (int n = 0; n < 16; n++) settle(shell), rise(shell);
  shell.ap_rst_n = 1;
}

template <class Handler>
static int serve(Handler handle) {
  for (std::string command; std::cin >> command;) {
    const std::string result = handle(command);
    std::cout << '@' << cycle << ' ' << result << std::endl;
  }
  return 0;
}
