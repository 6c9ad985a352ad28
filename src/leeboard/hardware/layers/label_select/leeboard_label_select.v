// Sends the indices of the K largest of each LABELS elements: largest first, and on a tie the
// lowest index first. Each beat is sorted, and then merged with the best so far. The sort takes a
// cycle, and if DEEP one more for each level of a tree of merges.
module leeboard_label_select #(
    parameter integer LABELS    = 10,
    parameter integer PE        = 2,
    parameter integer K         = 1,
    parameter integer IN_BITS   = 8,
    parameter [0:0]   IN_SIGNED = 1'b0,
    parameter [0:0]   IN_FLOAT  = 1'b0,
    parameter integer OUT_BITS  = 4,
    parameter [0:0]   DEEP      = 1'b0,
    parameter integer QUEUE     = 1
) (
    input  wire                  clk,
    input  wire                  rst,
    input  wire [PE*IN_BITS-1:0] in_data,
    input  wire                  in_valid,
    output wire                  in_ready,
    output wire [  OUT_BITS-1:0] out_data,
    output wire                  out_valid,
    input  wire                  out_ready,
    output wire                  busy
);
  localparam integer LABEL_BITS = LABELS > 1 ? $clog2(LABELS) : 1;
  // An entry is {1, order key, label}, and one that starts with 0 loses to any element.
  localparam integer KEY_BITS = 1 + IN_BITS;
  localparam integer BITS = KEY_BITS + LABEL_BITS;
  localparam integer KEPT = K < PE ? K : PE;

  reg  [  LABEL_BITS-1:0] first_label;
  wire [     PE*BITS-1:0] entries;
  wire [   KEPT*BITS-1:0] candidates;
  wire [      K*BITS-1:0] merged, rivals;
  reg  [      K*BITS-1:0] best;
  wire [K*LABEL_BITS-1:0] labels, queued;
  wire [(K > 1 ? $clog2(K) : 1)-1:0] place;
  wire room, last_beat, last_place, merging, finishing;
  wire take = in_valid && in_ready;
  wire send = out_valid && out_ready;
  reg push, restart;

  assign in_ready = room || !last_beat;

  genvar i;
  generate
    for (i = 0; i < PE; i = i + 1) begin : lane
      localparam integer OFFSET = i;
      wire [IN_BITS-1:0] key;
      leeboard_order_key #(.BITS(IN_BITS), .SIGNED(IN_SIGNED), .FLOAT(IN_FLOAT)) order (
          .code(in_data[i*IN_BITS+:IN_BITS]), .key(key));
      assign entries[i*BITS+:BITS] = {1'b1, key, first_label + OFFSET[LABEL_BITS-1:0]};
    end
    for (i = 0; i < K; i = i + 1) begin : winner
      assign labels[i*LABEL_BITS+:LABEL_BITS] = best[i*BITS+:LABEL_BITS];
      assign rivals[i*BITS+:BITS] = {best[i*BITS+BITS-1] && !restart, best[i*BITS+:BITS-1]};
    end

    if (DEEP) begin : pipelined
      reg [PE*BITS-1:0] beat;
      always @(posedge clk) if (take) beat <= entries;
      leeboard_merge_tree #(.ENTRIES(PE), .K(KEPT), .BITS(BITS), .KEY_BITS(KEY_BITS)) sort (
          .clk(clk), .entries(beat), .best(candidates));
    end else begin : at_once
      wire [KEPT*BITS-1:0] sorted;
      reg  [KEPT*BITS-1:0] beat;
      assign candidates = beat;
      always @(posedge clk) if (take) beat <= sorted;
      leeboard_top_k #(.ENTRIES(PE), .K(KEPT), .BITS(BITS), .KEY_BITS(KEY_BITS)) sort (
          .entries(entries), .best(sorted));
    end
  endgenerate

  leeboard_delay #(.WIDTH(2), .CYCLES(DEEP ? 1 + $clog2(PE) : 1)) sorting (
      .clk(clk), .rst(rst), .data({take, take && last_beat}), .delayed({merging, finishing}));
  leeboard_merge #(.FIRST(K), .SECOND(KEPT), .K(K), .BITS(BITS), .KEY_BITS(KEY_BITS)) merge (
      .first(rivals), .second(candidates), .merged(merged));

  always @(posedge clk) begin
    if (merging) best <= merged;
    if (rst) begin
      {push, restart} <= 2'b01;
      first_label <= 0;
    end else begin
      push <= finishing;
      if (merging) restart <= finishing;
      if (take) first_label <= last_beat ? {LABEL_BITS{1'b0}} : first_label + PE[LABEL_BITS-1:0];
    end
  end

  leeboard_counter #(.COUNT(LABELS / PE)) beats (.clk(clk), .rst(rst), .step(take), .last(last_beat));
  leeboard_counter #(.COUNT(K)) places (.clk(clk), .rst(rst), .step(send), .last(last_place));
  leeboard_pointer #(.WORDS(K)) pointer (.clk(clk), .rst(rst), .step(send), .address(place));
  leeboard_queue #(.WIDTH(K * LABEL_BITS), .SLOTS(QUEUE)) queue (
      .clk(clk), .rst(rst), .room(room), .reserve(take && last_beat), .push(push), .result(labels),
      .out_data(queued), .out_valid(out_valid), .out_ready(out_ready && last_place), .busy(busy));
  leeboard_resize #(.IN_BITS(LABEL_BITS), .OUT_BITS(OUT_BITS)) resize (
      .codes(queued[place*LABEL_BITS+:LABEL_BITS]), .values(out_data));
endmodule
