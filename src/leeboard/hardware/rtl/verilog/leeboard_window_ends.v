// Counts the SIZE pixels along one axis. `ends` is high at those where a window ends: the one
// REACH after the first, and each STRIDE after that.
module leeboard_window_ends #(
    parameter integer SIZE   = 4,
    parameter integer REACH  = 1,
    parameter integer STRIDE = 1
) (
    input  wire clk,
    input  wire rst,
    input  wire step,
    output wire ends,
    output wire last
);
  // Counting down to -1 makes `ends` a register's own bit.
  localparam integer BITS = $clog2(REACH + STRIDE + 1) + 1;
  localparam integer FIRST = REACH - 1;
  localparam integer NEXT = STRIDE - 2;
  reg [BITS-1:0] left;

  assign ends = left[BITS-1];

  always @(posedge clk)
    if (rst || (step && last)) left <= FIRST[BITS-1:0];
    else if (step) left <= ends ? NEXT[BITS-1:0] : left - 1'b1;

  leeboard_counter #(.COUNT(SIZE)) pixels (.clk(clk), .rst(rst), .step(step), .last(last));
endmodule
