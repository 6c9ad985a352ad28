// Multiplies each vector of MW elements on input 0 by its head's matrix, PE of MH columns at a time.
// The matrices of a batch come on input 1, and serve ROWS vectors each. There is room for two
// batches, so that one is loaded while the other is used.
//
// Input 1 is [MW, HEADS, MH], PE a beat; or if TRANSPOSED, [MH, HEADS, MW], SIMD a beat.
module leeboard_matmul #(
    parameter integer ROWS           = 2,
    parameter integer HEADS          = 2,
    parameter integer MW             = 4,
    parameter integer MH             = 4,
    parameter [0:0]   TRANSPOSED     = 1'b0,
    parameter integer PE             = 2,
    parameter integer SIMD           = 2,
    parameter integer IN_BITS        = 4,
    parameter [0:0]   IN_SIGNED      = 1'b0,
    parameter [0:0]   IN_BIPOLAR     = 1'b0,
    parameter integer WEIGHT_BITS    = 4,
    parameter [0:0]   WEIGHT_SIGNED  = 1'b1,
    parameter [0:0]   WEIGHT_BIPOLAR = 1'b0,
    parameter integer OUT_BITS       = 16,
    parameter integer QUEUE          = 3,
    parameter integer PIPELINING     = 1,  // 0: shallow, 1: standard, 2: deep
    parameter [0:0]   IN_DSPS        = 1'b0,
    parameter integer PACKED         = 1,  // processing elements that share their DSPs
    parameter integer PITCH          = 0,
    parameter         RAM_STYLE      = "auto",
    parameter integer LOAD_BITS      = (TRANSPOSED ? SIMD : PE) * WEIGHT_BITS
) (
    input  wire                              clk,
    input  wire                              rst,
    input  wire [SIMD*IN_BITS+LOAD_BITS-1:0] in_data,
    input  wire [                       1:0] in_valid,
    output wire [                       1:0] in_ready,
    output wire [           PE*OUT_BITS-1:0] out_data,
    output wire                              out_valid,
    input  wire                              out_ready,
    output wire                              busy
);
  localparam integer STEPS = MW / SIMD;
  localparam integer FOLDS = MH / PE;
  // A step reads one word of every bank, and a beat fills one word of one bank.
  localparam integer BANKS = TRANSPOSED ? PE : SIMD;
  localparam integer WORDS = HEADS * FOLDS * STEPS;
  localparam integer BITS = $clog2(2 * WORDS);
  // How the address moves from beat to beat, from head to head, and once each bank has had a turn.
  localparam integer BEAT_STRIDE = TRANSPOSED ? 1 : STEPS;
  localparam integer HEAD_STRIDE = TRANSPOSED ? (FOLDS - 1) * STEPS + 1 : STEPS;
  localparam integer GROUP_STRIDE = TRANSPOSED ? STEPS : 1;

  reg [1:0] loaded;
  reg load_half, read_half;
  reg [BITS-1:0] group_address, load_address, read_address;
  wire [(BANKS > 1 ? $clog2(BANKS) : 1)-1:0] load_bank;
  wire [SIMD*IN_BITS-1:0] operands;
  wire [PE*SIMD*WEIGHT_BITS-1:0] weights;
  wire last_beat, last_head, last_bank, last_group, last_word, last_row;
  wire can_step, needs_vector, summing, unused_last_step;
  wire load = in_valid[1] && in_ready[1];
  wire head_ends = load && last_beat;
  wire turn_ends = head_ends && last_head;
  wire group_ends = turn_ends && last_bank;
  wire load_ends = group_ends && last_group;
  wire step = can_step && loaded[read_half] && (!needs_vector || in_valid[0]);
  wire batch_ends = step && last_word && last_row;
  wire [BITS-1:0] next_group =
      !last_group ? group_address + GROUP_STRIDE[BITS-1:0] : load_half ? 0 : WORDS[BITS-1:0];

  assign in_ready = {!loaded[load_half], can_step && loaded[read_half] && needs_vector};
  assign busy = step || summing;

  leeboard_counter #(.COUNT(TRANSPOSED ? STEPS : FOLDS)) load_beats (
      .clk(clk), .rst(rst), .step(load), .last(last_beat));
  leeboard_counter #(.COUNT(HEADS)) heads (.clk(clk), .rst(rst), .step(head_ends), .last(last_head));
  leeboard_counter #(.COUNT(BANKS)) turns (.clk(clk), .rst(rst), .step(turn_ends), .last(last_bank));
  leeboard_pointer #(.WORDS(BANKS)) turn (
      .clk(clk), .rst(rst), .step(turn_ends), .address(load_bank));
  leeboard_counter #(.COUNT(TRANSPOSED ? FOLDS : STEPS)) groups (
      .clk(clk), .rst(rst), .step(group_ends), .last(last_group));
  leeboard_counter #(.COUNT(WORDS)) tiles (.clk(clk), .rst(rst), .step(step), .last(last_word));
  leeboard_counter #(.COUNT(ROWS)) rows (
      .clk(clk), .rst(rst), .step(step && last_word), .last(last_row));

  always @(posedge clk)
    if (rst) begin
      {loaded, load_half, read_half} <= 0;
      {group_address, load_address, read_address} <= 0;
    end else begin
      if (group_ends) {group_address, load_address} <= {2{next_group}};
      else if (turn_ends) load_address <= group_address;
      else if (load)
        load_address <= load_address + (last_beat ? HEAD_STRIDE[BITS-1:0] : BEAT_STRIDE[BITS-1:0]);
      if (step && !last_word) read_address <= read_address + 1'b1;
      else if (step) read_address <= read_half != last_row ? WORDS[BITS-1:0] : 0;
      if (load_ends) load_half <= !load_half;
      if (batch_ends) read_half <= !read_half;
      loaded <= (loaded | {1'b0, load_ends} << load_half) & ~({1'b0, batch_ends} << read_half);
    end

  genvar b, e;
  generate
    for (b = 0; b < BANKS; b = b + 1) begin : bank
      (* ram_style = RAM_STYLE, no_rw_check *) reg [LOAD_BITS-1:0] words[0:2*WORDS-1];
      reg [LOAD_BITS-1:0] word;
      wire unused = &RAM_STYLE;

      always @(posedge clk) begin
        if (load && load_bank == b) words[load_address] <= in_data[SIMD*IN_BITS+:LOAD_BITS];
        if (step) word <= words[read_address];
      end

      for (e = 0; e < LOAD_BITS / WEIGHT_BITS; e = e + 1) begin : entry
        localparam integer PLACE = TRANSPOSED ? b * SIMD + e : e * SIMD + b;
        assign weights[PLACE*WEIGHT_BITS+:WEIGHT_BITS] = word[e*WEIGHT_BITS+:WEIGHT_BITS];
      end
    end
  endgenerate

  leeboard_replay #(.WIDTH(SIMD * IN_BITS), .REPEATS(FOLDS), .WORDS(STEPS)) vector (
      .clk(clk), .rst(rst), .step(step), .needs_beat(needs_vector),
      .beat(in_data[SIMD*IN_BITS-1:0]), .data(operands));

  leeboard_dot_products #(
      .PE(PE), .SIMD(SIMD), .STEPS(STEPS), .ACC_BITS(OUT_BITS), .OUT_BITS(OUT_BITS),
      .IN_BITS(IN_BITS), .IN_SIGNED(IN_SIGNED), .IN_BIPOLAR(IN_BIPOLAR),
      .WEIGHT_BITS(WEIGHT_BITS), .WEIGHT_SIGNED(WEIGHT_SIGNED), .WEIGHT_BIPOLAR(WEIGHT_BIPOLAR),
      .PIPELINING(PIPELINING), .DELAY(PIPELINING > 0 ? 1 : 0), .QUEUE(QUEUE),
      .IN_DSPS(IN_DSPS), .PACKED(PACKED), .PITCH(PITCH)
  ) products (
      .clk(clk), .rst(rst), .can_step(can_step), .step(step), .last_step(unused_last_step),
      .operands(operands), .weights(weights), .out_data(out_data), .out_valid(out_valid),
      .out_ready(out_ready), .busy(summing));
endmodule
