// Shifts an image through delay lines whose ends are the taps of a window, and sends all the taps
// in one beat wherever a window ends. A pixel is FOLDS beats, and so is a window.
module leeboard_parallel_window #(
    parameter integer WIDTH      = 8,
    parameter integer FOLDS      = 1,
    parameter integer IN_H       = 4,
    parameter integer IN_W       = 4,
    parameter integer KERNEL_H   = 2,
    parameter integer KERNEL_W   = 2,
    parameter integer STRIDE_H   = 1,
    parameter integer STRIDE_W   = 1,
    parameter integer DILATION_H = 1,
    parameter integer DILATION_W = 1,
    parameter         RAM_STYLE  = "auto"
) (
    input  wire                               clk,
    input  wire                               rst,
    input  wire [                  WIDTH-1:0] in_data,
    input  wire                               in_valid,
    output wire                               in_ready,
    output wire [KERNEL_H*KERNEL_W*WIDTH-1:0] out_data,
    output reg                                out_valid,
    input  wire                               out_ready,
    output wire                               busy
);
  localparam integer TAPS = KERNEL_H * KERNEL_W;
  localparam integer ALONG = DILATION_W * FOLDS;
  localparam integer DOWN = DILATION_H * IN_W * FOLDS - (KERNEL_W - 1) * ALONG;

  wire [WIDTH-1:0] newest;
  wire [(TAPS+1)*WIDTH-1:0] chain;
  wire newest_valid, last_fold, last_column, unused_last_row, row_ends, column_ends;
  wire room = !out_valid || out_ready;
  wire shift = newest_valid && room;

  assign chain[TAPS*WIDTH+:WIDTH] = newest;
  assign out_data = chain[TAPS*WIDTH-1:0];
  assign busy = shift;

  always @(posedge clk) out_valid <= !rst && (!room || (shift && row_ends && column_ends));

  leeboard_register #(.WIDTH(WIDTH)) pixels (
      .clk(clk), .rst(rst), .in_data(in_data), .in_valid(in_valid), .in_ready(in_ready),
      .out_data(newest), .out_valid(newest_valid), .out_ready(room));

  leeboard_counter #(.COUNT(FOLDS)) folds (.clk(clk), .rst(rst), .step(shift), .last(last_fold));
  leeboard_window_ends #(.SIZE(IN_W), .REACH((KERNEL_W - 1) * DILATION_W), .STRIDE(STRIDE_W)) columns (
      .clk(clk), .rst(rst), .step(shift && last_fold), .ends(column_ends), .last(last_column));
  leeboard_window_ends #(.SIZE(IN_H), .REACH((KERNEL_H - 1) * DILATION_H), .STRIDE(STRIDE_H)) rows (
      .clk(clk), .rst(rst), .step(shift && last_fold && last_column), .ends(row_ends),
      .last(unused_last_row));

  genvar t;
  generate
    for (t = 0; t < TAPS; t = t + 1) begin : tap
      leeboard_delay_line #(
          .WIDTH(WIDTH), .DEPTH(t == TAPS - 1 ? 1 : t % KERNEL_W == KERNEL_W - 1 ? DOWN : ALONG),
          .RAM_STYLE(RAM_STYLE)
      ) line (
          .clk(clk), .rst(rst), .shift(shift), .given(chain[(t+1)*WIDTH+:WIDTH]),
          .delayed(chain[t*WIDTH+:WIDTH]));
    end
  endgenerate
endmodule
