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

  genvar s;
  generate
    for (s = 0; s < SUMS; s = s + 1) begin : adder
      wire [BITS-1:0] a, b, c, d;
      assign {d, c, b, a} = padded[4*s*BITS+:4*BITS];
      always @(posedge clk)
        if (enable)
          sums[s*(BITS+2)+:BITS+2] <=
              ({{2{SIGNED && a[BITS-1]}}, a} + {{2{SIGNED && b[BITS-1]}}, b})
            + ({{2{SIGNED && c[BITS-1]}}, c} + {{2{SIGNED && d[BITS-1]}}, d});
    end
  endgenerate
endmodule
