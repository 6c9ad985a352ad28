// The maximum of each channel over PIXELS pixels of FOLDS beats.
module leeboard_global_max #(
    parameter integer PE     = 2,
    parameter integer FOLDS  = 2,
    parameter integer PIXELS = 4,
    parameter integer BITS   = 4,
    parameter [0:0]   SIGNED = 1'b0,
    parameter integer QUEUE  = 3
) (
    input  wire               clk,
    input  wire               rst,
    input  wire [PE*BITS-1:0] in_data,
    input  wire               in_valid,
    output wire               in_ready,
    output wire [PE*BITS-1:0] out_data,
    output wire               out_valid,
    input  wire               out_ready,
    output wire               busy
);
  leeboard_global_pool #(
      .PE(PE), .FOLDS(FOLDS), .PIXELS(PIXELS), .IN_BITS(BITS), .IN_SIGNED(SIGNED), .OUT_BITS(BITS),
      .QUEUE(QUEUE), .MAXIMUM(1'b1)
  ) pool (
      .clk(clk), .rst(rst), .in_data(in_data), .in_valid(in_valid), .in_ready(in_ready),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(busy));
endmodule
