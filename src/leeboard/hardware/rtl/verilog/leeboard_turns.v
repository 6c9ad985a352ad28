// PARTS streams take turns, each for its number of BEATS. `turn` has one bit high.
module leeboard_turns #(
    parameter integer            PARTS = 2,
    parameter     [32*PARTS-1:0] BEATS = {PARTS{32'd1}}  // part 0 is lowest
) (
    input  wire             clk,
    input  wire             rst,
    input  wire             step,
    output reg  [PARTS-1:0] turn
);
  wire [PARTS-1:0] last;

  always @(posedge clk)
    if (rst) turn <= 1;
    else if (step && |(turn & last)) turn <= turn << 1 | turn >> PARTS - 1;

  genvar p;
  generate
    for (p = 0; p < PARTS; p = p + 1) begin : part
      leeboard_counter #(.COUNT(BEATS[32*p+:32])) beats (
          .clk(clk), .rst(rst), .step(step && turn[p]), .last(last[p]));
    end
  endgenerate
endmodule
