// The sum, or the unsigned maximum, of each row of BEATS beats. It is `done` for one cycle,
// clog2(LANES) + 1 cycles after the row's last beat. Sums wrap around at BITS.
module leeboard_row_total #(
    parameter integer LANES   = 2,
    parameter integer BEATS   = 2,
    parameter integer BITS    = 8,
    parameter [0:0]   MAXIMUM = 1'b0
) (
    input  wire                  clk,
    input  wire                  rst,
    input  wire                  in_valid,
    input  wire [LANES*BITS-1:0] in_data,
    output reg                   done,
    output reg  [      BITS-1:0] total
);
  localparam integer LEVELS = $clog2(LANES);
  localparam integer LEAVES = 1 << LEVELS;

  function [BITS-1:0] joined(input [BITS-1:0] one, input [BITS-1:0] other);
    joined = !MAXIMUM ? one + other : one > other ? one : other;
  endfunction

  reg restart;
  wire arrived, last;

  // The children of node n are 2n and 2n + 1, and the root is node 1.
  genvar n;
  generate
    for (n = 2 * LEAVES - 1; n > 0; n = n - 1) begin : node
      wire [BITS-1:0] part;
      if (n >= LEAVES + LANES) begin : absent
        assign part = 0;
      end else if (n >= LEAVES) begin : leaf
        assign part = in_data[(n-LEAVES)*BITS+:BITS];
      end else begin : inner
        reg [BITS-1:0] both;
        assign part = both;
        always @(posedge clk) both <= joined(node[2*n].part, node[2*n+1].part);
      end
    end
  endgenerate

  leeboard_delay #(.CYCLES(LEVELS)) tree (.clk(clk), .rst(rst), .data(in_valid), .delayed(arrived));
  leeboard_counter #(.COUNT(BEATS)) beats (.clk(clk), .rst(rst), .step(arrived), .last(last));

  always @(posedge clk) begin
    done <= !rst && arrived && last;
    if (arrived) total <= joined(restart ? {BITS{1'b0}} : total, node[1].part);
    if (rst) restart <= 1'b1;
    else if (arrived) restart <= last;
  end
endmodule
