// One registered level of an adder tree: the sum of each four terms, two bits wider.
module leeboard_add_fours #(
    parameter integer TERMS  = 4,
    parameter integer BITS   = 8,
    parameter [0:0]   SIGNED = 1'b0
) (
    input  wire                            clk,
    input  wire                            enable,
    input  wire [          TERMS*BITS-1:0] terms,
    output reg  [(TERMS+3)/4*(BITS+2)-1:0] sums
);
  localparam integer SUMS = (TERMS + 3) / 4;

  wire [4*SUMS*BITS-1:0] padded = {{(4 * SUMS - TERMS) * BITS{1'b0}}, terms};

  function [BITS+1:0] widen(input [BITS-1:0] term);
    widen = {{2{SIGNED && term[BITS-1]}}, term};
  endfunction

  function [BITS+1:0] add(input [4*BITS-1:0] four);
    add = (widen(four[0+:BITS]) + widen(four[BITS+:BITS]))
        + (widen(four[2*BITS+:BITS]) + widen(four[3*BITS+:BITS]));
  endfunction

  integer s;
  always @(posedge clk)
    if (enable)
      for (s = 0; s < SUMS; s = s + 1) sums[s*(BITS+2)+:BITS+2] <= add(padded[s*4*BITS+:4*BITS]);
endmodule
