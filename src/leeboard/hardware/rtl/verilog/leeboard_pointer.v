// An address that steps through WORDS words and wraps around.
module leeboard_pointer #(
    parameter integer WORDS = 2,
    parameter integer BITS  = WORDS > 1 ? $clog2(WORDS) : 1
) (
    input  wire            clk,
    input  wire            rst,
    input  wire            step,
    output reg  [BITS-1:0] address
);
  localparam integer LAST = WORDS - 1;

  always @(posedge clk)
    if (rst || WORDS == 1) address <= 0;
    else if (step) address <= address == LAST[BITS-1:0] ? {BITS{1'b0}} : address + 1'b1;
endmodule
