// Answers the driver's requests. Each port has a ring of 2048 bytes, whose `head` and `tail` count
// the bytes that have gone in and out, modulo 2^16. Ports are numbered with the inputs first.
//
//   request  tag, command, port, offset (2 bytes), length (2), for WRITE the data, CRC (4)
//   reply    tag, the port's head (2) and tail (2), any data, CRC (4)
//
//   0 IDENTIFY  the data is the design's identity
//   1 RESET     empties the rings and the accelerator
//   2 WRITE     adds the data to an input, if `offset` is its head and there is room
//   3 READ      moves an output's tail to `offset`; the data is up to `length` bytes from there
//
// A damaged request changes nothing and gets no reply. Any request may be repeated without harm.
// Bytes are at least 40 cycles apart, so whatever is derived from them takes its time in registers.
module leeboard_serial_control #(
    parameter integer INPUTS         = 1,
    parameter integer PORTS          = 2,
    parameter integer CYCLES_PER_BIT = 25,
    parameter [63:0]  IDENTITY       = 0
) (
    input  wire                        clk,
    input  wire                        rst,
    input  wire                        rx,
    output wire                        tx,
    output reg                         clear,
    output reg  [                15:0] position,  // of the byte to store or fetch, or to move to
    output reg  [                 7:0] stored,
    output reg  [          INPUTS-1:0] store,
    output reg  [           PORTS-1:0] move,      // an input's head, or an output's tail
    input  wire [        PORTS*16-1:0] heads,
    input  wire [        PORTS*16-1:0] tails,
    input  wire [(PORTS-INPUTS)*8-1:0] fetched
);
  localparam [7:0] IDENTIFY = 8'd0, RESET = 8'd1, WRITE = 8'd2, READ = 8'd3;
  localparam [1:0] LISTENING = 2'd0, ACTING = 2'd1, HEADING = 2'd2, ANSWERING = 2'd3;
  localparam [PORTS-1:0] FIRST = 1;

  reg [1:0] state;
  reg [55:0] header;
  reg [39:0] reply;
  reg [15:0] head, tail, held, room, released, after_header, expected, to_send;
  reg [7:0] read_byte, answer;
  reg [3:0] count;  // bytes of either header, or cycles of acting
  reg [PORTS-1:0] chosen;
  reg missed, writes, reads, fits, accepted, storing, whole, in_ring, last;

  wire [7:0] tag = header[7:0], command = header[15:8], port = header[23:16];
  wire [15:0] offset = header[39:24], length = header[55:40];
  wire [7:0] data;
  wire arrived, ended, intact, taken;

  leeboard_packet_receiver #(.CYCLES_PER_BIT(CYCLES_PER_BIT)) receiver (
      .clk(clk), .rst(rst), .line(rx), .data(data), .valid(arrived), .ended(ended), .intact(intact));
  leeboard_packet_sender #(.CYCLES_PER_BIT(CYCLES_PER_BIT)) sender (
      .clk(clk), .rst(rst), .data(answer), .valid(state == HEADING), .last(last), .taken(taken), .line(tx));

  integer n;
  always @(posedge clk) begin
    chosen <= FIRST << port;
    {head, tail, read_byte} <= 0;
    for (n = 0; n < PORTS; n = n + 1) if (chosen[n]) {head, tail} <= {heads[n*16+:16], tails[n*16+:16]};
    for (n = INPUTS; n < PORTS; n = n + 1) if (chosen[n]) read_byte <= fetched[(n-INPUTS)*8+:8];
    writes <= command == WRITE && |chosen[INPUTS-1:0];
    reads <= command == READ && |chosen[PORTS-1:INPUTS];
    held <= head - tail;
    room <= 16'd2048 - held;
    fits <= writes && offset == head && length <= room;
    released <= offset - tail;
    in_ring <= reads && released <= held;
    storing <= accepted && after_header < length;
    expected <= (command == WRITE ? length : 16'd0) + 16'd4;
    whole <= after_header == expected;
    answer <= state != ANSWERING ? reply[7:0] : reads ? read_byte : IDENTITY[position[2:0]*8+:8];
    last <= state == HEADING ? count == 4 && to_send == 0 : to_send == 1;
    stored <= data;
  end

  always @(posedge clk) begin
    {store, move} <= 0;
    clear <= rst || (state == ACTING && command == RESET);
    // What arrives during a reply is lost, and so is the rest of that packet.
    if (ended) missed <= 1'b0;
    else if (arrived && state != LISTENING) missed <= 1'b1;
    case (state)
      LISTENING: begin
        // Room may come free during the data, but its first bytes would then be missing.
        if (after_header == 0 && !arrived) {accepted, position} <= {fits, offset};
        if (|store) position <= position + 1'b1;
        if (arrived && count != 7) {header, count} <= {data, header[55:8], count + 1'b1};
        else if (arrived) begin
          after_header <= after_header + 1'b1;
          if (storing) store <= chosen[INPUTS-1:0];
        end
        if (ended) begin
          {count, after_header} <= 0;
          if (intact && whole && !missed) begin
            if (accepted || in_ring) move <= chosen;
            state <= ACTING;
          end
        end
      end
      ACTING: begin
        count <= count + 1'b1;
        reply <= {tail, head, tag};
        position <= reads ? tail : 16'd0;
        to_send <= command == IDENTIFY ? 16'd8 : !reads ? 16'd0 : held < length ? held : length;
        if (&count) state <= HEADING;
      end
      HEADING:
      if (taken) begin
        reply <= reply >> 8;
        count <= count == 4 ? 4'd0 : count + 1'b1;
        if (count == 4) state <= last ? LISTENING : ANSWERING;
      end
      default:
      if (taken) begin
        position <= position + 1'b1;
        to_send  <= to_send - 1'b1;
        if (last) state <= LISTENING;
      end
    endcase
    if (rst) {state, count, after_header, missed, store, move} <= 0;
  end
endmodule
