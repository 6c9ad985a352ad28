// Surrounds an image with zeros. A pixel is FOLDS beats. Nothing of a frame is sent until its
// first pixel has come, so the output is silent when the input is.
module leeboard_padding #(
    parameter integer WIDTH  = 8,
    parameter integer FOLDS  = 1,
    parameter integer IN_H   = 4,
    parameter integer IN_W   = 4,
    parameter integer TOP    = 1,
    parameter integer LEFT   = 1,
    parameter integer BOTTOM = 1,
    parameter integer RIGHT  = 1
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
  localparam integer OUT_H = TOP + IN_H + BOTTOM;
  localparam integer OUT_W = LEFT + IN_W + RIGHT;
  localparam integer ROW_BITS = $clog2(OUT_H + 1);
  localparam integer COLUMN_BITS = $clog2(OUT_W + 1);
  localparam integer LAST_COLUMN = OUT_W - 1;

  wire [WIDTH-1:0] pixel;
  wire [ROW_BITS-1:0] row;
  wire [COLUMN_BITS-1:0] column;
  wire pixel_valid, last_fold;

  // Above and to the left of the image these wrap around, to numbers beyond it.
  wire [ROW_BITS-1:0] image_row = row - TOP[ROW_BITS-1:0];
  wire [COLUMN_BITS-1:0] image_column = column - LEFT[COLUMN_BITS-1:0];
  wire in_image = image_row < IN_H[ROW_BITS-1:0] && image_column < IN_W[COLUMN_BITS-1:0];
  wire send = out_valid && out_ready;
  wire next_column = send && last_fold;
  wire next_row = next_column && column == LAST_COLUMN[COLUMN_BITS-1:0];

  assign out_valid = pixel_valid || !(in_image || (row == 0 && column == 0));
  assign out_data = in_image ? pixel : 0;
  assign busy = 1'b0;

  leeboard_register #(.WIDTH(WIDTH)) pixels (
      .clk(clk), .rst(rst), .in_data(in_data), .in_valid(in_valid), .in_ready(in_ready),
      .out_data(pixel), .out_valid(pixel_valid), .out_ready(out_ready && in_image));

  leeboard_counter #(.COUNT(FOLDS)) folds (.clk(clk), .rst(rst), .step(send), .last(last_fold));
  leeboard_pointer #(.WORDS(OUT_W), .BITS(COLUMN_BITS)) columns (
      .clk(clk), .rst(rst), .step(next_column), .address(column));
  leeboard_pointer #(.WORDS(OUT_H), .BITS(ROW_BITS)) rows (
      .clk(clk), .rst(rst), .step(next_row), .address(row));
endmodule
