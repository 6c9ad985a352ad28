// Sends the BEATS of each vector that belong to each output there, in turn.
module leeboard_split #(
    parameter integer              WIDTH   = 8,
    parameter integer              OUTPUTS = 2,
    parameter     [32*OUTPUTS-1:0] BEATS   = {OUTPUTS{32'd1}}  // output 0 is lowest
) (
    input  wire                     clk,
    input  wire                     rst,
    input  wire [        WIDTH-1:0] in_data,
    input  wire                     in_valid,
    output wire                     in_ready,
    output wire [OUTPUTS*WIDTH-1:0] out_data,
    output wire [      OUTPUTS-1:0] out_valid,
    input  wire [      OUTPUTS-1:0] out_ready,
    output wire                     busy
);
  wire [WIDTH-1:0] beat;
  wire [OUTPUTS-1:0] turn;
  wire valid;
  wire ready = |(out_ready & turn);

  assign out_data = {OUTPUTS{beat}};
  assign out_valid = {OUTPUTS{valid}} & turn;
  assign busy = 1'b0;

  leeboard_register #(.WIDTH(WIDTH)) beats (
      .clk(clk), .rst(rst), .in_data(in_data), .in_valid(in_valid), .in_ready(in_ready),
      .out_data(beat), .out_valid(valid), .out_ready(ready));
  leeboard_turns #(.PARTS(OUTPUTS), .BEATS(BEATS)) turns (
      .clk(clk), .rst(rst), .step(valid && ready), .turn(turn));
endmodule
