// A transpose, one BLOCK at a time. The loops, of which 0 is the innermost, give the place in its
// block of each output: in elements if a beat holds whole blocks and is only WIRED, else in beats.
//
// Where the last axis changes, each lane has a bank. Beats are stored rotated, by one more lane
// after each BANK_STRIDE of them, so that the elements of an output lie in different banks.
// SAME_LANE outputs in a row take their elements from the same lane of the input.
module leeboard_shuffle #(
    parameter integer            BITS         = 4,
    parameter integer            LANES        = 1,
    parameter     [         0:0] WIRED        = 1'b0,
    parameter integer            BANKS        = 1,
    parameter integer            BANK_STRIDE  = 1,
    parameter integer            SAME_LANE    = 1,
    parameter integer            LOOPS        = 2,
    parameter     [32*LOOPS-1:0] TURNS        = {32'd2, 32'd2},
    parameter     [32*LOOPS-1:0] STRIDES      = {32'd1, 32'd2},
    parameter integer            BLOCK        = 4,
    parameter integer            BUFFER_WORDS = 7,
    parameter                    RAM_STYLE    = "auto"
) (
    input  wire                  clk,
    input  wire                  rst,
    input  wire [LANES*BITS-1:0] in_data,
    input  wire                  in_valid,
    output wire                  in_ready,
    output wire [LANES*BITS-1:0] out_data,
    output wire                  out_valid,
    input  wire                  out_ready,
    output wire                  busy
);
  localparam integer WIDTH = LANES * BITS;
  localparam integer PART = WIDTH / BANKS;
  localparam integer ADDRESS_BITS = BUFFER_WORDS > 1 ? $clog2(BUFFER_WORDS) : 1;
  localparam integer TURN_BITS = BANKS > 1 ? $clog2(BANKS) : 1;

  function integer source(input integer lane);
    integer i, rest;
    begin
      rest   = lane % BLOCK;
      source = lane - rest;
      for (i = 0; i < LOOPS; i = i + 1) begin
        source = source + rest % TURNS[32*i+:32] * STRIDES[32*i+:32];
        rest   = rest / TURNS[32*i+:32];
      end
    end
  endfunction

  wire [WIDTH-1:0] found, registered;
  wire found_valid, room;

  leeboard_register #(.WIDTH(WIDTH)) results (
      .clk(clk), .rst(rst), .in_data(found), .in_valid(found_valid), .in_ready(room),
      .out_data(registered), .out_valid(out_valid), .out_ready(out_ready));

  genvar k;
  generate
    if (WIRED) begin : wired
      wire unused = &{BANK_STRIDE, SAME_LANE, RAM_STYLE, PART, ADDRESS_BITS, TURN_BITS};
      for (k = 0; k < LANES; k = k + 1) begin : lane
        localparam integer SOURCE = source(k);
        assign found[k*BITS+:BITS] = in_data[SOURCE*BITS+:BITS];
      end
      assign {found_valid, in_ready, busy} = {in_valid, room, 1'b0};
      assign out_data = registered;
    end else begin : buffered
      wire [ADDRESS_BITS-1:0] read_address, write_address;
      wire [TURN_BITS-1:0] in_turn, out_turn;
      wire [WIDTH-1:0] stored;
      wire write = in_valid && in_ready;
      wire send = out_valid && out_ready;
      wire read, stride_ends, read_lane_ends, sent_lane_ends, unused_moves_on;

      assign busy = read || (found_valid && room);

      leeboard_scan #(
          .WORDS(BUFFER_WORDS), .FRAME_WORDS(BLOCK), .LOOPS(LOOPS), .INNER(LOOPS), .TURNS(TURNS),
          .STRIDES(STRIDES), .REACH((BANKS - 1) * BANK_STRIDE)
      ) scan (
          .clk(clk), .rst(rst), .in_valid(in_valid), .in_ready(in_ready), .out_valid(found_valid),
          .out_ready(room), .write_address(write_address), .read(read), .read_address(read_address),
          .moves_on(unused_moves_on));

      leeboard_counter #(.COUNT(BANK_STRIDE)) written (
          .clk(clk), .rst(rst), .step(write), .last(stride_ends));
      leeboard_counter #(.COUNT(SAME_LANE)) fetched (
          .clk(clk), .rst(rst), .step(read), .last(read_lane_ends));
      leeboard_counter #(.COUNT(SAME_LANE)) sent (
          .clk(clk), .rst(rst), .step(send), .last(sent_lane_ends));
      leeboard_pointer #(.WORDS(BANKS)) in_turns (
          .clk(clk), .rst(rst), .step(write && stride_ends), .address(in_turn));
      leeboard_pointer #(.WORDS(BANKS)) out_turns (
          .clk(clk), .rst(rst), .step(send && sent_lane_ends), .address(out_turn));

      leeboard_rotate #(.PARTS(BANKS), .BITS(PART), .UP(1'b1)) to_banks (
          .by(in_turn), .given(in_data), .rotated(stored));
      leeboard_rotate #(.PARTS(BANKS), .BITS(PART), .UP(1'b0)) from_banks (
          .by(out_turn), .given(registered), .rotated(out_data));

      for (k = 0; k < BANKS; k = k + 1) begin : bank
        localparam integer FIRST = k * BANK_STRIDE;
        (* ram_style = RAM_STYLE, no_rw_check *) reg [PART-1:0] ring[0:BUFFER_WORDS-1];
        reg  [        PART-1:0] data;
        reg  [ADDRESS_BITS-1:0] offset;
        wire [  ADDRESS_BITS:0] stepped = {1'b0, read_address} + {1'b0, offset};
        wire [  ADDRESS_BITS:0] wrapped = stepped - BUFFER_WORDS[ADDRESS_BITS:0];
        wire [ADDRESS_BITS-1:0] address =
            BANKS == 1 ? read_address
            : wrapped[ADDRESS_BITS] ? stepped[ADDRESS_BITS-1:0] : wrapped[ADDRESS_BITS-1:0];
        wire unused = &RAM_STYLE;

        assign found[k*PART+:PART] = data;

        always @(posedge clk) begin
          if (read) data <= ring[address];
          if (write) ring[write_address] <= stored[k*PART+:PART];
        end

        always @(posedge clk)
          if (rst) offset <= FIRST[ADDRESS_BITS-1:0];
          else if (read && read_lane_ends) offset <= bank[(k+BANKS-1)%BANKS].offset;
      end
    end
  endgenerate
endmodule
