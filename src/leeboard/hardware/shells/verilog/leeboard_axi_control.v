// The AXI-Lite registers, and the course of a batch.
//
//   0x00        write  1 starts a batch; 2 aborts it
//   0x04        read   bit 0 busy, 1 done, 2 bus error, 3 unaligned address, 4 aborted;
//                      after a bus error, bits 9:8 are the response and 23:16 the port
//   0x08, 0x0c  read   the design's identity
//   0x10               the frames of a batch
//   0x18, 0x1c  read   the cycles that the batch has taken
//   0x40 + 16n         the address of port n's buffer, in two words; inputs come first
//   0x48 + 16n  read   while busy, the frames that have still to pass port n
//
// Settings are locked while it is busy. However a batch ends, every burst is seen through first.
module leeboard_axi_control #(
    parameter integer PORTS        = 2,
    parameter integer ADDRESS_BITS = 32,
    parameter integer BUS_BYTES    = 8,
    parameter [63:0]  IDENTITY     = 0
) (
    input  wire                          clk,
    input  wire                          rst,
    output reg                           clear,
    output wire                          enable,
    output reg  [                  31:0] frames,
    output wire [PORTS*ADDRESS_BITS-1:0] bases,
    input  wire [          PORTS*32-1:0] remaining,
    input  wire                          finished,
    input  wire                          quiet,
    input  wire                          fault,
    input  wire [                   1:0] fault_response,
    input  wire [                   7:0] fault_port,
    input  wire [                  11:0] s_axi_control_awaddr,
    input  wire                          s_axi_control_awvalid,
    output wire                          s_axi_control_awready,
    input  wire [                  31:0] s_axi_control_wdata,
    input  wire [                   3:0] s_axi_control_wstrb,
    input  wire                          s_axi_control_wvalid,
    output wire                          s_axi_control_wready,
    output wire [                   1:0] s_axi_control_bresp,
    output reg                           s_axi_control_bvalid,
    input  wire                          s_axi_control_bready,
    input  wire [                  11:0] s_axi_control_araddr,
    input  wire                          s_axi_control_arvalid,
    output wire                          s_axi_control_arready,
    output reg  [                  31:0] s_axi_control_rdata,
    output wire [                   1:0] s_axi_control_rresp,
    output reg                           s_axi_control_rvalid,
    input  wire                          s_axi_control_rready
);
  localparam [1:0] IDLE = 2'd0, STARTING = 2'd1, RUNNING = 2'd2, DRAINING = 2'd3;
  localparam [63:0] ADDRESS_MASK = {64{1'b1}} >> (64 - ADDRESS_BITS);

  reg [1:0] state, response;
  reg [2:0] settling;
  reg [7:0] port;
  reg [63:0] cycles;
  reg writing, done, bus_error, unaligned, aborted;
  wire [PORTS-1:0] is_unaligned;
  wire [PORTS*32-1:0] port_words;
  wire [9:0] written = s_axi_control_awaddr[11:2], read = s_axi_control_araddr[11:2];
  wire [3:0] strobe = s_axi_control_wstrb;
  wire [31:0] mask = {{8{strobe[3]}}, {8{strobe[2]}}, {8{strobe[1]}}, {8{strobe[0]}}};
  wire [31:0] given = s_axi_control_wdata & mask;
  wire setting = writing && state == IDLE;
  wire start = setting && written == 0 && given[0];
  wire abort = writing && state != IDLE && written == 0 && given[1];
  wire unused = &{s_axi_control_awaddr[1:0], s_axi_control_araddr[1:0]};

  assign enable = state == RUNNING;
  assign s_axi_control_awready = writing;
  assign s_axi_control_wready = writing;
  assign s_axi_control_arready = !s_axi_control_rvalid;
  assign s_axi_control_bresp = 2'b00;
  assign s_axi_control_rresp = 2'b00;

  genvar n;
  generate
    for (n = 0; n < PORTS; n = n + 1) begin : buffer
      localparam integer ROW = 4 + n;
      reg [63:0] base;
      assign bases[n*ADDRESS_BITS+:ADDRESS_BITS] = base[ADDRESS_BITS-1:0];
      assign is_unaligned[n] = base[$clog2(BUS_BYTES)-1:0] != 0;
      assign port_words[n*32+:32] = read == {ROW[7:0], 2'd0} ? base[31:0]
                                  : read == {ROW[7:0], 2'd1} ? base[63:32]
                                  : read == {ROW[7:0], 2'd2} ? remaining[n*32+:32] : 32'b0;
      always @(posedge clk)
        if (rst) base <= 0;
        else if (setting && written == {ROW[7:0], 2'd0}) base[31:0] <= base[31:0] & ~mask | given;
        else if (setting && written == {ROW[7:0], 2'd1})
          base[63:32] <= (base[63:32] & ~mask | given) & ADDRESS_MASK[63:32];
    end
  endgenerate

  reg [31:0] word;
  integer each;
  always @* begin
    case (read)
      10'd1: word = {8'b0, port, 6'b0, response, 3'b0, aborted, unaligned, bus_error, done, state != IDLE};
      10'd2: word = IDENTITY[31:0];
      10'd3: word = IDENTITY[63:32];
      10'd4: word = frames;
      10'd6: word = cycles[31:0];
      10'd7: word = cycles[63:32];
      default: word = 0;
    endcase
    for (each = 0; each < PORTS; each = each + 1) word = word | port_words[each*32+:32];
  end

  always @(posedge clk) begin
    writing <= s_axi_control_awvalid && s_axi_control_wvalid && !writing && !s_axi_control_bvalid;
    s_axi_control_bvalid <= writing || (s_axi_control_bvalid && !s_axi_control_bready);
    s_axi_control_rvalid <= s_axi_control_rvalid ? !s_axi_control_rready : s_axi_control_arvalid;
    if (!s_axi_control_rvalid) s_axi_control_rdata <= word;
    if (setting && written == 10'd4) frames <= frames & ~mask | given;
    if (rst) {writing, s_axi_control_bvalid, s_axi_control_rvalid, frames} <= 0;
  end

  always @(posedge clk) begin
    clear <= rst || state == IDLE || state == STARTING;
    settling <= state == STARTING ? settling + 1'b1 : 3'd0;
    if (state == RUNNING || state == DRAINING) cycles <= cycles + 1'b1;
    if (abort) aborted <= 1'b1;
    if (fault && !bus_error) {bus_error, response, port} <= {1'b1, fault_response, fault_port};
    case (state)
      IDLE:
      if (start) begin
        {done, bus_error, aborted, response, port, cycles} <= 0;
        unaligned <= |is_unaligned;
        if (!(|is_unaligned)) state <= STARTING;
      end
      STARTING: if (&settling) state <= RUNNING;
      RUNNING: if (finished || bus_error || aborted) state <= DRAINING;
      default:
      if (quiet) begin
        done  <= !bus_error && !aborted;
        state <= IDLE;
      end
    endcase
    if (rst) {state, done, bus_error, unaligned, aborted, response, port, cycles} <= 0;
  end
endmodule
