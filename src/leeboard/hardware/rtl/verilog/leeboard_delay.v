// `data`, CYCLES cycles later. It is cleared by `rst`, which is tied low where that is not needed.
module leeboard_delay #(
    parameter integer WIDTH  = 1,
    parameter integer CYCLES = 1
) (
    input  wire             clk,
    input  wire             rst,
    input  wire [WIDTH-1:0] data,
    output wire [WIDTH-1:0] delayed
);
  generate
    if (CYCLES == 0) begin : direct
      wire unused = &{clk, rst};
      assign delayed = data;
    end else begin : shifting
      reg  [    CYCLES*WIDTH-1:0] stages;
      wire [(CYCLES+1)*WIDTH-1:0] taps = {stages, data};
      assign delayed = taps[CYCLES*WIDTH+:WIDTH];
      always @(posedge clk) stages <= rst ? 0 : taps[CYCLES*WIDTH-1:0];
    end
  endgenerate
endmodule
