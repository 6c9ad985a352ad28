// BIAS plus the number of thresholds that each lane reaches, OUT_BITS cycles later.
//
// The search is binary and finds one bit a cycle. Each lane has a memory for each level,
// <FILES>_<lane>_<level>.mem, addressed by the channel and the bits found so far. It holds order
// keys with one more bit, so that a threshold can lie above every input.
module leeboard_threshold_search #(
    parameter integer LANES     = 1,
    parameter integer FOLDS     = 1,  // beats until the thresholds repeat
    parameter integer IN_BITS   = 8,
    parameter [0:0]   IN_SIGNED = 1'b0,
    parameter [0:0]   IN_FLOAT  = 1'b0,
    parameter integer OUT_BITS  = 2,
    parameter integer BIAS      = 0,
    parameter         RAM_STYLE = "auto",
    parameter         FILES     = ""
) (
    input  wire                      clk,
    input  wire                      rst,
    input  wire                      in_valid,
    input  wire [ LANES*IN_BITS-1:0] in_data,
    output wire                      out_valid,
    output wire [LANES*OUT_BITS-1:0] out_data
);
  localparam integer FOLD_BITS = FOLDS > 1 ? $clog2(FOLDS) : 1;
  localparam [79:0] DIGITS = "9876543210";

  function [7:0] digit(input integer number, input integer place);
    digit = DIGITS[number/place%10*8+:8];
  endfunction

  reg  [ OUT_BITS-1:0] held;
  wire [   OUT_BITS:0] valid = {held, in_valid};
  wire [FOLD_BITS-1:0] fold;

  assign out_valid = valid[OUT_BITS];
  always @(posedge clk) held <= rst ? {OUT_BITS{1'b0}} : valid[OUT_BITS-1:0];

  leeboard_pointer #(.WORDS(FOLDS)) folds (.clk(clk), .rst(rst), .step(in_valid), .address(fold));

  genvar l, s;
  generate
    for (l = 0; l < LANES; l = l + 1) begin : lane
      localparam LANE = {digit(l, 10000), digit(l, 1000), digit(l, 100), digit(l, 10), digit(l, 1)};

      for (s = 0; s < OUT_BITS; s = s + 1) begin : level
        localparam FILE = {FILES, "_", LANE, "_", digit(s, 10), digit(s, 1), ".mem"};
        wire [    IN_BITS-1:0] next_key;
        wire [FOLD_BITS+s-1:0] next_node;
        reg  [    IN_BITS-1:0] key;
        reg  [FOLD_BITS+s-1:0] node;
        wire [      IN_BITS:0] threshold;
        wire [  FOLD_BITS+s:0] child = {node, {1'b0, key} >= threshold};

        if (s == 0) begin : root
          assign next_node = fold;
          leeboard_order_key #(.BITS(IN_BITS), .SIGNED(IN_SIGNED), .FLOAT(IN_FLOAT)) order (
              .code(in_data[l*IN_BITS+:IN_BITS]), .key(next_key));
        end else begin : branch
          assign next_node = level[s-1].child;
          assign next_key  = level[s-1].key;
        end

        leeboard_rom #(
            .WIDTH(IN_BITS + 1), .WORDS(FOLDS << s), .ADDRESS_BITS(FOLD_BITS + s),
            .RAM_STYLE(RAM_STYLE), .FILE(FILES != 0 ? FILE : 0)
        ) thresholds (.clk(clk), .read(valid[s]), .address(next_node), .data(threshold));

        always @(posedge clk)
          if (valid[s]) begin
            key  <= next_key;
            node <= next_node;
          end
      end

      wire [FOLD_BITS+OUT_BITS-1:0] leaf = level[OUT_BITS-1].child;
      wire unused = &leaf[OUT_BITS+:FOLD_BITS];
      assign out_data[l*OUT_BITS+:OUT_BITS] = leaf[OUT_BITS-1:0] + BIAS[OUT_BITS-1:0];
    end
  endgenerate
endmodule
