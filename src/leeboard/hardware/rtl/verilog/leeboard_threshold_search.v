// BIAS plus the number of thresholds that each lane reaches.
//
// The search is binary, and each level finds one bit. Each lane has a memory for each level,
// <FILES>_<lane>_<level>.mem, addressed by the channel and the bits found so far. It holds order
// keys with one more bit, so that a threshold can lie above every input.
//
// A level takes a cycle. A deep pipeline adds a register before a memory of more than one LUT's
// words, and another after one that may be a block. A shallow one reads every other memory without
// a clock, unless it may be a block.
module leeboard_threshold_search #(
    parameter integer LANES      = 1,
    parameter integer FOLDS      = 1,  // beats until the thresholds repeat
    parameter integer IN_BITS    = 8,
    parameter [0:0]   IN_SIGNED  = 1'b0,
    parameter [0:0]   IN_FLOAT   = 1'b0,
    parameter integer OUT_BITS   = 2,
    parameter integer BIAS       = 0,
    parameter integer PIPELINING = 1,  // 0: shallow, 1: standard, 2: deep
    parameter         RAM_STYLE  = "auto",
    parameter         FILES      = ""
) (
    input  wire                      clk,
    input  wire                      rst,
    input  wire                      in_valid,
    input  wire [ LANES*IN_BITS-1:0] in_data,
    output wire                      out_valid,
    output wire [LANES*OUT_BITS-1:0] out_data
);
  localparam integer FOLD_BITS = FOLDS > 1 ? $clog2(FOLDS) : 1;
  localparam PADDED_STYLE = {88'b0, RAM_STYLE};
  localparam [87:0] STYLE = PADDED_STYLE[87:0];
  localparam [79:0] DIGITS = "9876543210";

  function [7:0] digit(input integer number, input integer place);
    digit = DIGITS[number/place%10*8+:8];
  endfunction

  function may_be_block(input integer depth);
    may_be_block = STYLE == "auto" ? (FOLDS << depth) * (IN_BITS + 1) > 2048 : STYLE != "distributed";
  endfunction

  function integer cycles_before(input integer depth);
    cycles_before =
        PIPELINING == 2 && depth > 0 && (FOLDS << depth > 16 || may_be_block(depth)) ? 1 : 0;
  endfunction

  function integer cycles_reading(input integer depth);
    cycles_reading = PIPELINING > 0 || depth % 2 == 0 || may_be_block(depth) ? 1 : 0;
  endfunction

  function integer cycles_after(input integer depth);
    cycles_after = PIPELINING == 2 && may_be_block(depth) ? 1 : 0;
  endfunction

  wire [FOLD_BITS-1:0] fold;

  leeboard_pointer #(.WORDS(FOLDS)) folds (.clk(clk), .rst(rst), .step(in_valid), .address(fold));

  genvar l, s;
  generate
    for (s = 0; s < OUT_BITS; s = s + 1) begin : stage
      wire entering, reading, fetched, leaving;
      if (s == 0) begin : root
        assign entering = in_valid;
      end else begin : branch
        assign entering = stage[s-1].leaving;
      end
      leeboard_delay #(.CYCLES(cycles_before(s))) to_memory (
          .clk(clk), .rst(rst), .data(entering), .delayed(reading));
      leeboard_delay #(.CYCLES(cycles_reading(s))) in_memory (
          .clk(clk), .rst(rst), .data(reading), .delayed(fetched));
      leeboard_delay #(.CYCLES(cycles_after(s))) from_memory (
          .clk(clk), .rst(rst), .data(fetched), .delayed(leaving));
    end
    assign out_valid = stage[OUT_BITS-1].leaving;

    for (l = 0; l < LANES; l = l + 1) begin : lane
      localparam LANE = {digit(l, 10000), digit(l, 1000), digit(l, 100), digit(l, 10), digit(l, 1)};

      for (s = 0; s < OUT_BITS; s = s + 1) begin : level
        localparam FILE = {FILES, "_", LANE, "_", digit(s, 10), digit(s, 1), ".mem"};
        localparam integer STATE_BITS = IN_BITS + FOLD_BITS + s;
        // The key, and the node of the tree that it has reached.
        wire [ STATE_BITS-1:0] entering;
        reg  [ STATE_BITS-1:0] addressing, fetching, waiting;
        wire [ STATE_BITS-1:0] reading = cycles_before(s) > 0 ? addressing : entering;
        wire [ STATE_BITS-1:0] fetched = cycles_reading(s) > 0 ? fetching : reading;
        wire [    IN_BITS-1:0] key;
        wire [FOLD_BITS+s-1:0] node;
        wire [      IN_BITS:0] stored;
        reg  [      IN_BITS:0] held;
        wire [      IN_BITS:0] threshold = cycles_after(s) > 0 ? held : stored;
        wire [  FOLD_BITS+s:0] child = {node, {1'b0, key} >= threshold};

        assign {key, node} = cycles_after(s) > 0 ? waiting : fetched;

        if (s == 0) begin : root
          assign entering[FOLD_BITS-1:0] = fold;
          leeboard_order_key #(.BITS(IN_BITS), .SIGNED(IN_SIGNED), .FLOAT(IN_FLOAT)) order (
              .code(in_data[l*IN_BITS+:IN_BITS]), .key(entering[FOLD_BITS+:IN_BITS]));
        end else begin : branch
          assign entering = {level[s-1].key, level[s-1].child};
        end

        leeboard_rom #(
            .WIDTH(IN_BITS + 1), .WORDS(FOLDS << s), .ADDRESS_BITS(FOLD_BITS + s),
            .CLOCKED(cycles_reading(s) > 0), .RAM_STYLE(RAM_STYLE), .FILE(FILES != 0 ? FILE : 0)
        ) thresholds (
            .clk(clk), .read(stage[s].reading), .address(reading[FOLD_BITS+s-1:0]), .data(stored));

        always @(posedge clk) begin
          if (stage[s].entering) addressing <= entering;
          if (stage[s].reading) fetching <= reading;
          if (stage[s].fetched) {waiting, held} <= {fetched, stored};
        end
      end

      wire [FOLD_BITS+OUT_BITS-1:0] leaf = level[OUT_BITS-1].child;
      wire unused = &leaf[OUT_BITS+:FOLD_BITS];
      assign out_data[l*OUT_BITS+:OUT_BITS] = leaf[OUT_BITS-1:0] + BIAS[OUT_BITS-1:0];
    end
  endgenerate
endmodule
