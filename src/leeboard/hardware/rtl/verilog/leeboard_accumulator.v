// START plus the `term` and the `carry` of each step since the last `clear`. `total` includes those
// of the present cycle, and is sent CYCLES cycles later. Sums wrap around at BITS.
module leeboard_accumulator #(
    parameter integer BITS   = 16,
    parameter integer START  = 0,
    parameter [0:0]   SINGLE = 1'b0,  // every sum has one step
    parameter integer CYCLES = 0
) (
    input  wire            clk,
    input  wire            step,
    input  wire            clear,
    input  wire [BITS-1:0] term,
    input  wire            carry,
    output wire [BITS-1:0] total
);
  reg  [BITS-1:0] running;
  wire [BITS-1:0] start, sum;
  wire unused;

  assign {sum, unused} = {term, carry} + {SINGLE ? start : running, carry};

  // A flip-flop's own reset costs no LUT, as a multiplexer before the adder would.
  always @(posedge clk)
    if (clear) running <= start;
    else if (step) running <= sum;

  leeboard_resize #(.IN_BITS(32), .SIGNED(1'b1), .OUT_BITS(BITS)) resize (
      .codes(START), .values(start));
  leeboard_delay #(.WIDTH(BITS), .CYCLES(CYCLES)) late (
      .clk(clk), .rst(1'b0), .data(sum), .delayed(total));
endmodule
