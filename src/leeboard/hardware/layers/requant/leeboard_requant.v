// Multiplies each element by its channel's scale, adds a bias, rounds and clips.
module leeboard_requant #(
    parameter integer PE              = 2,
    parameter integer IN_BITS         = 8,
    parameter [0:0]   IN_SIGNED       = 1'b0,
    parameter integer THRESHOLD_SETS  = 1,  // beats until the constants repeat
    parameter integer OUT_BITS        = 8,
    parameter [0:0]   OUT_SIGNED      = 1'b0,
    parameter integer BIAS            = 0,
    parameter integer MULTIPLIER_BITS = 8,
    parameter [0:0]   POWERS_OF_TWO   = 1'b0,
    parameter integer ADDEND_BITS     = 8,
    parameter integer SHIFT           = 1,
    parameter integer CARRIES         = 0,
    parameter integer QUEUE           = 8,
    parameter integer PIPELINING      = 1,  // 0: shallow, 1: standard, 2: deep
    parameter         RAM_STYLE       = "auto",
    parameter         THRESHOLDS      = ""  // the start of the names of the constants' files
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire [ PE*IN_BITS-1:0] in_data,
    input  wire                   in_valid,
    output wire                   in_ready,
    output wire [PE*OUT_BITS-1:0] out_data,
    output wire                   out_valid,
    input  wire                   out_ready,
    output wire                   busy
);
  wire [PE*OUT_BITS-1:0] result;
  wire take = in_valid && in_ready;
  wire push;

  leeboard_requantiser #(
      .LANES(PE), .FOLDS(THRESHOLD_SETS), .IN_BITS(IN_BITS), .IN_SIGNED(IN_SIGNED),
      .OUT_BITS(OUT_BITS), .OUT_SIGNED(OUT_SIGNED), .BIAS(BIAS), .SHIFT(SHIFT), .CARRIES(CARRIES),
      .MULTIPLIER_BITS(MULTIPLIER_BITS), .ADDEND_BITS(ADDEND_BITS), .RAM_STYLE(RAM_STYLE),
      .POWERS_OF_TWO(POWERS_OF_TWO), .PIPELINING(PIPELINING), .FILES(THRESHOLDS)
  ) requantiser (
      .clk(clk), .rst(rst), .in_valid(take), .in_data(in_data), .out_valid(push), .out_data(result));

  leeboard_queue #(.WIDTH(PE * OUT_BITS), .SLOTS(QUEUE)) queue (
      .clk(clk), .rst(rst), .room(in_ready), .reserve(take), .push(push), .result(result),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(busy));
endmodule
