// The addresses and the handshakes of a ring of WORDS words that is written in order and read by
// nested loops. What is `read` is the output from the next cycle on or, if it is REGISTERED, from
// the cycle after it `moves_on`.
//
// Loop 0 is the innermost. A window is one run of the INNER innermost loops: when its last beat
// leaves, every word before the next window is free. Words that no window reads are dropped.
// A read also waits for the REACH words after its address.
module leeboard_scan #(
    parameter integer            WORDS        = 4,
    parameter integer            FRAME_WORDS  = 4,
    parameter integer            LOOPS        = 2,
    parameter integer            INNER        = 1,
    parameter     [32*LOOPS-1:0] TURNS        = {LOOPS{32'd2}},
    parameter     [32*LOOPS-1:0] STRIDES      = {LOOPS{32'd1}},
    parameter integer            REACH        = 0,
    parameter     [         0:0] REGISTERED   = 1'b0,
    parameter integer            ADDRESS_BITS = WORDS > 1 ? $clog2(WORDS) : 1
) (
    input  wire                    clk,
    input  wire                    rst,
    input  wire                    in_valid,
    output wire                    in_ready,
    output reg                     out_valid,
    input  wire                    out_ready,
    output wire [ADDRESS_BITS-1:0] write_address,
    output wire                    read,
    output reg  [ADDRESS_BITS-1:0] read_address,
    output wire                    moves_on
);
  // Distances are signed: the reader gets ahead of the writer where it skips words.
  localparam integer DISTANCE_BITS = $clog2(2 * WORDS + FRAME_WORDS) + 1;
  localparam integer MOVE_BITS = 2 * ADDRESS_BITS + 1 + 2 * DISTANCE_BITS;

  // How far the address moves when `loop` turns and those from `inmost` up to it start again.
  // Loop number LOOPS counts the frames.
  function integer jump(input integer loop, input integer inmost);
    integer i;
    begin
      jump = FRAME_WORDS;
      for (i = 0; i < LOOPS; i = i + 1) if (i == loop) jump = STRIDES[32*i+:32];
      for (i = inmost; i < loop; i = i + 1) jump = jump - (TURNS[32*i+:32] - 1) * STRIDES[32*i+:32];
    end
  endfunction

  reg  [DISTANCE_BITS-1:0] wanted;  // the read position less the write position
  reg  [DISTANCE_BITS-1:0] excess;  // words in use, less WORDS
  reg  [DISTANCE_BITS-1:0] out_frees;  // words that are free once the output has left
  reg  [DISTANCE_BITS-1:0] fetched_frees;
  reg                      fetched;  // a word has been read, and has not moved on
  wire [ ADDRESS_BITS-1:0] ring_step;
  wire [   ADDRESS_BITS:0] wrap_step;
  wire [DISTANCE_BITS-1:0] read_step, frees;
  wire [LOOPS:0] last;

  wire write = in_valid && in_ready;
  wire is_free = !out_valid || out_ready;
  wire loads = REGISTERED ? moves_on : read;
  assign read = wanted[DISTANCE_BITS-1] && (is_free || (REGISTERED && !fetched));
  assign moves_on = REGISTERED && fetched && is_free;
  assign in_ready = excess[DISTANCE_BITS-1];

  // The innermost loop that has turns left decides the move.
  genvar l;
  generate
    assign last[0] = 1'b1;
    for (l = LOOPS; l >= 0; l = l - 1) begin : loop
      localparam integer JUMP = jump(l, 0);
      localparam integer AROUND = (JUMP % WORDS + WORDS) % WORDS;
      localparam integer BACK = AROUND - WORDS;
      localparam integer FREES = l < INNER ? 0 : jump(l, INNER);
      localparam [MOVE_BITS-1:0] MOVE = {
        AROUND[ADDRESS_BITS-1:0], BACK[ADDRESS_BITS:0], JUMP[DISTANCE_BITS-1:0],
        FREES[DISTANCE_BITS-1:0]
      };
      wire [MOVE_BITS-1:0] move;
      if (l == LOOPS) begin : frames
        assign move = MOVE;
      end else begin : counted
        assign move = last[l+1] ? loop[l+1].move : MOVE;
        leeboard_counter #(.COUNT(TURNS[32*l+:32])) turns (
            .clk(clk), .rst(rst), .step(read && &last[l:0]), .last(last[l+1]));
      end
    end
  endgenerate
  assign {ring_step, wrap_step, read_step, frees} = loop[0].move;

  wire [ ADDRESS_BITS-1:0] stepped = read_address + ring_step;
  wire [   ADDRESS_BITS:0] wrapped = {1'b0, read_address} + wrap_step;
  wire [DISTANCE_BITS-1:0] written = {{DISTANCE_BITS - 1{1'b0}}, write};

  leeboard_pointer #(.WORDS(WORDS)) writer (
      .clk(clk), .rst(rst), .step(write), .address(write_address));

  always @(posedge clk) begin
    if (read) fetched_frees <= frees;
    if (loads) out_frees <= REGISTERED ? fetched_frees : frees;
    fetched <= !rst && (read || (fetched && !is_free));
  end

  always @(posedge clk)
    if (rst) begin
      read_address <= 0;
      wanted       <= REACH[DISTANCE_BITS-1:0];
      excess       <= -WORDS[DISTANCE_BITS-1:0];
      out_valid    <= 1'b0;
    end else begin
      if (read)
        read_address <= wrapped[ADDRESS_BITS] ? stepped : wrapped[ADDRESS_BITS-1:0];
      wanted    <= wanted + (read ? read_step : 0) - written;
      excess    <= excess - (out_valid && out_ready ? out_frees : 0) + written;
      out_valid <= loads || !is_free;
    end
endmodule
