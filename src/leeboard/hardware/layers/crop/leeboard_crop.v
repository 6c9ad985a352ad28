// Keeps OUT_H x OUT_W pixels of each image, from row TOP and column LEFT. A pixel is FOLDS beats.
// A beat that is dropped is taken at once, even while the output is stalled.
module leeboard_crop #(
    parameter integer WIDTH = 8,
    parameter integer FOLDS = 1,
    parameter integer IN_H  = 4,
    parameter integer IN_W  = 4,
    parameter integer TOP   = 1,
    parameter integer LEFT  = 1,
    parameter integer OUT_H = 2,
    parameter integer OUT_W = 2
) (
    input  wire             clk,
    input  wire             rst,
    input  wire [WIDTH-1:0] in_data,
    input  wire             in_valid,
    output wire             in_ready,
    output wire [WIDTH-1:0] out_data,
    output wire             out_valid,
    input  wire             out_ready,
    output wire             busy
);
  localparam integer ROW_BITS = $clog2(IN_H + 1);
  localparam integer COLUMN_BITS = $clog2(IN_W + 1);
  localparam integer LAST_COLUMN = IN_W - 1;

  wire [ROW_BITS-1:0] row;
  wire [COLUMN_BITS-1:0] column;
  wire room, last_fold;

  // Above and to the left of the kept part these wrap around, to numbers beyond it.
  wire [ROW_BITS-1:0] kept_row = row - TOP[ROW_BITS-1:0];
  wire [COLUMN_BITS-1:0] kept_column = column - LEFT[COLUMN_BITS-1:0];
  wire keep = kept_row < OUT_H[ROW_BITS-1:0] && kept_column < OUT_W[COLUMN_BITS-1:0];
  wire take = in_valid && in_ready;
  wire next_column = take && last_fold;
  wire next_row = next_column && column == LAST_COLUMN[COLUMN_BITS-1:0];

  assign in_ready = room || !keep;
  assign busy = 1'b0;

  leeboard_register #(.WIDTH(WIDTH)) pixels (
      .clk(clk), .rst(rst), .in_data(in_data), .in_valid(in_valid && keep), .in_ready(room),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready));

  leeboard_counter #(.COUNT(FOLDS)) folds (.clk(clk), .rst(rst), .step(take), .last(last_fold));
  leeboard_pointer #(.WORDS(IN_W), .BITS(COLUMN_BITS)) columns (
      .clk(clk), .rst(rst), .step(next_column), .address(column));
  leeboard_pointer #(.WORDS(IN_H), .BITS(ROW_BITS)) rows (
      .clk(clk), .rst(rst), .step(next_row), .address(row));
endmodule
